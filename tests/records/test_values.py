from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from onefold.records.values import _validated_email, clean_email

PIECES = ["a", "7", "-", "--", ".", ".", ".", "_", "é", "xn--", "com", "test", "local", "onion", "b" * 62]


def verdict(check, email):
    with suppress(ValueError):
        return check(email)


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=5).map("".join), st.sampled_from(["", ".com", ".local", ".a7"]))
def test_the_shortcut_for_plain_addresses_agrees_with_the_validator(start, ending):
    email = f"ann@{start}{ending}"
    assert verdict(clean_email, email) == verdict(_validated_email, email)
