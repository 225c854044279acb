def test_a_conditional_update_says_whether_it_applied(runtime, workspace):
    with runtime.transaction() as tx:
        assert tx.run("UPDATE onefold.workspaces SET name = 'Changed' WHERE false") is None
        assert tx.count("UPDATE onefold.workspaces SET name = 'Changed' WHERE false") == 0
        assert tx.count("UPDATE onefold.workspaces SET name = 'Changed'") == 1
