import pytest


@pytest.mark.parametrize("pipelined", [False, True])
def test_a_conditional_update_says_whether_it_applied(runtime, workspace, pipelined):
    with runtime.transaction(pipelined=pipelined) as tx:
        assert tx.run("UPDATE onefold.workspaces SET name = 'Changed' WHERE false") is None
        assert tx.count("UPDATE onefold.workspaces SET name = 'Changed' WHERE false") == 0
        assert tx.count("UPDATE onefold.workspaces SET name = 'Changed'") == 1
