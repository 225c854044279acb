from contextlib import suppress

import pytest
from email_validator import validate_email
from hypothesis import given, settings
from hypothesis import strategies as st

from onefold.records.values import clean_email

PIECES = ["a", "7", "-", "--", ".", ".", ".", "_", "é", "xn--", "com", "test", "local", "onion", "b" * 40]
MAILBOXES = ["ann", "o'b+c", "josé", "jose\u0301", "\u0301a", "a..b", "", "a b", '"a"', "a@b", "Ann <a", "a\u037e"]


def verdict(check, email):
    with suppress(ValueError):
        return check(email)


def validated_whole(email):
    return validate_email(email, check_deliverability=False, test_environment=True).normalized


@settings(max_examples=1000)
@given(
    st.sampled_from(MAILBOXES),
    st.lists(st.sampled_from(PIECES), max_size=5).map("".join),
    st.sampled_from([".", ".com", ".test", ".local", ".a7"]),
)
def test_validating_the_halves_of_an_address_agrees_with_validating_it_whole(mailbox, start, ending):
    email = f"{mailbox}@{start}{ending}"
    assert verdict(clean_email, email) == verdict(validated_whole, email)


@pytest.mark.parametrize("email", ["ann@firm.test", "josé@bücher.de", f"reply+{'a' * 80}@example.com"])
def test_a_stored_address_stays_valid_and_unchanged(email):
    assert clean_email(email) == email


@pytest.mark.parametrize("email", ["ann@test", "ann@example", "example.com", "ann@[127.0.0.1]"])
def test_an_address_needs_a_mailbox_and_a_domain_with_a_dot(email):
    with pytest.raises(ValueError, match="not a valid email address"):
        clean_email(email)
