import pytest

from onefold.deliveries.destinations.echoes import Echoes

TOKEN = "sk_live_4eC39HqLyjWDarjt"


@pytest.mark.parametrize(
    ("value", "answer", "shown"),
    [
        (f"Bearer {TOKEN}", "Thanks", "Thanks"),
        (f"Bearer {TOKEN}", f"Bearer {TOKEN} and {TOKEN}!", "[hidden] and [hidden]!"),
        (TOKEN, f"No key {TOKEN[:12]}...", "No key [hidden]..."),
        (f"Bearer {TOKEN}", f"Cut off in {TOKEN[:7]}", "Cut off in [hidden]"),
        ('ab/c"d/ef', r'{"key": "ab\/c\"d\/ef"}', '{"key": "[hidden]"}'),
        ("ab+cd/ef==", "?key=ab%2Bcd%2Fef%3D%3D&a", "?key=[hidden]&a"),
        ("ab<cd&ef", "<p>ab&lt;cd&amp;ef</p>", "<p>[hidden]</p>"),
        ("Basic YWRhOmh1bnRlcjI=", "Wrong password hunter2 for ada", "Wrong password [hidden] for ada"),
        ("Basic ?a", "Thanks", "Thanks"),
        ("Bearer t0k", "No key 't0k'", "No key '[hidden]'"),
        ("1", "Version 1 ended in 2019", "Version [hidden] ended in 2019"),
    ],
)
def test_a_value_is_hidden_whole_in_part_or_escaped(value, answer, shown):
    assert Echoes([value]).hide(answer) == shown
