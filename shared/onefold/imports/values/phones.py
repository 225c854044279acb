"""Reads phone numbers into their international form (E.164)."""

import re
from contextlib import suppress

import phonenumbers

MAX_PHONE_LENGTH = 64

# Digits and their punctuation, then perhaps an extension. Other letters would be dialled as keypad digits.
_PHONE = re.compile(r"(?:tel:|p:)?(?P<number>[\d+()\[\] ./\u2010-\u2015-]+)(?:[,;]? ?(?:ext\w*|x|#)[.:= ]*\d+)?", re.I)


class NeedsCountry(Exception):
    """The text looks like a national number, but nothing says of which country."""


def could_be_dialled(text: str, country: str | None) -> bool:
    """Whether bare digits are a number in use: in the country, or once the + that a spreadsheet drops is put back."""
    if not (text.isascii() and text.isdigit() and 8 <= len(text) <= 15):
        return False
    for number in (text, f"+{text}") if len(text) > 10 else (text,):
        with suppress(phonenumbers.NumberParseException):
            if phonenumbers.is_valid_number(phonenumbers.parse(number, country)):
                return True
    return False


def read_phone(text: str, country: str | None) -> str | None:
    """`+4722123456`, or `+4722123456 ext. 12`. None if the text is no phone number."""
    match = len(text) <= MAX_PHONE_LENGTH and _PHONE.fullmatch(text)
    if not match:
        return None
    text = text.removeprefix("p:")  # As in Facebook's exports of leads.
    if country is None and "+" not in text:
        if text.startswith("00"):
            text = "+" + text[2:]
        elif 5 <= sum(map(str.isdigit, match["number"])) <= 15:
            raise NeedsCountry
    try:
        number = phonenumbers.parse(text, country)
    except phonenumbers.NumberParseException:
        return None
    # A number without its area code is "possible locally only", and has no international form.
    if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
        return None
    # Few countries' numbers keep a leading zero. Elsewhere it means that the number is from another country.
    if number.italian_leading_zero and not phonenumbers.is_valid_number(number):
        return None
    e164 = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    return f"{e164} ext. {number.extension}" if number.extension else e164
