"""Comparing the ways to reach someone: emails, phones and web domains. A record may have several of each."""

import re
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from anyascii import anyascii
from rapidfuzz.distance import OSA

from onefold.duplicates.matching.fields import Comparison, Field, Holders, Level, difference, rarest
from onefold.duplicates.matching.text import MAX_LETTERS, is_typo
from onefold.duplicates.matching.vocabulary import MAIL_HOSTS, PAGE_BRANDS, PAGE_HOSTS, ROLE_MAILBOXES

SAME_EMAIL = Level("Same email", 0.62, typical=1e-7)
EMAIL_TYPO = Level("Emails a typo apart", 0.02, floor=1e-4, among_kin=0.05)
# Mailboxes are named after people, so a likeness at one domain says little that the names have not said.
MAILBOX_TYPO = Level("Similar emails at one domain", 0.02, floor=0.02)
SAME_MAILBOX = Level("Same email name at another domain", 0.06, floor=0.02)
OTHER_EMAIL = difference("Different emails", 0.28)

SAME_PHONE = Level("Same phone", 0.72, typical=1e-6)
PHONE_TYPO = Level("Phones a digit apart", 0.02, floor=0.002, among_kin=0.1)
OTHER_EXTENSION = difference("Different extensions of one phone", 0.01, ceiling=0.02, review=True)
OTHER_PHONE = difference("Different phones", 0.25)

SAME_DOMAIN = Level("Same domain", 0.88, typical=1e-6)
DOMAIN_ALIKE = Level("Same domain name with another ending", 0.05, typical=1e-5, among_kin=0.2)
OTHER_DOMAIN = difference("Different domains", 0.07, ceiling=0.15)

#: Values of one record that are compared, so that a record with hundreds costs no more than others.
MAX_VALUES = 10
#: The digits that stay the same with or without a country and area code.
LOCAL_DIGITS = 7

_EXTENSION = re.compile(r"(?:ext\.?|x|#)\s*(\d+)\s*$", re.IGNORECASE)
_NOT_DIGITS = re.compile(r"[^0-9]")
_NO_DIGITS = str.maketrans("", "", "0123456789")


class Phone(NamedTuple):
    digits: str
    extension: str


def clean_emails(emails: tuple[str, ...]) -> tuple[str, ...]:
    """Normalizes a person's own addresses. Role addresses such as info@ identify no one, and are left out."""
    own = []
    for email in emails[:MAX_VALUES]:
        mailbox, at, domain = anyascii(email[:MAX_LETTERS]).lower().replace(" ", "").partition("@")
        mailbox = mailbox.partition("+")[0]
        if domain in ("gmail.com", "googlemail.com"):
            mailbox, domain = mailbox.replace(".", ""), "gmail.com"
        # Text that was kept although it is no address may be a mistyped one, or just "none".
        if (at or "." in mailbox) and mailbox.replace("-", "").replace(".", "") not in ROLE_MAILBOXES:
            own.append(mailbox + at + domain)
    return tuple(own)


def compare_emails(a: tuple[str, ...], b: tuple[str, ...], holders: Holders) -> Comparison:
    if shared := set(a).intersection(b):
        return SAME_EMAIL, rarest(shared, holders)
    level = OTHER_EMAIL
    for one, other in product(a, b):
        if _is_email_typo(one, other):
            return (MAILBOX_TYPO if one.partition("@")[2] == other.partition("@")[2] else EMAIL_TYPO), ""
        if one.partition("@")[0] == other.partition("@")[0]:
            level = SAME_MAILBOX
    return level, ""


def _is_email_typo(a: str, b: str) -> bool:
    """Whether one is a typo for the other. a.lee@ and b.lee@, or lee1@ and lee2@, are more likely two people."""
    if not is_typo(a, b) or a.translate(_NO_DIGITS) == b.translate(_NO_DIGITS):
        return False
    return a.partition("@")[2] != b.partition("@")[2] or a[:2] == b[:2] or sorted(a) == sorted(b)


def clean_phones(phones: tuple[str, ...]) -> tuple[Phone, ...]:
    cleaned = []
    for phone in phones[:MAX_VALUES]:
        phone = phone.replace("(0)", "")  # As in +44 (0)117: dialled only from inside the country.
        extension = _EXTENSION.search(phone)
        digits = _NOT_DIGITS.sub("", phone[: extension.start()] if extension else phone).lstrip("0")
        if len(digits) >= LOCAL_DIGITS - 1 and len(set(digits)) > 1:  # 999-9999 is a placeholder.
            cleaned.append(Phone(digits, extension[1] if extension else ""))
    return tuple(cleaned)


def phone_keys(phones: tuple[Phone, ...]) -> list[str]:
    return [phone.digits[-LOCAL_DIGITS:] for phone in phones]


def compare_phones(a: tuple[Phone, ...], b: tuple[Phone, ...], holders: Holders) -> Comparison:
    level, shared = OTHER_PHONE, []
    for one, other in product(a, b):
        length = min(len(one.digits), len(other.digits))
        slips = OSA.distance(one.digits[-length:], other.digits[-length:], score_cutoff=1)
        if slips == 0 and one.extension and other.extension and one.extension != other.extension:
            level = OTHER_EXTENSION
        elif slips == 0:
            shared.append(one.digits[-LOCAL_DIGITS:])
        elif slips == 1:
            level = PHONE_TYPO
    return (SAME_PHONE, rarest(shared, holders)) if shared else (level, "")


def clean_domains(domains: tuple[str, ...]) -> tuple[str, ...]:
    """The domains that belong to one organization, unlike those of public mail hosts and of social pages."""
    hosts = (anyascii(domain).lower().removeprefix("www.") for domain in domains[:MAX_VALUES])
    return tuple(host for host in hosts if host and _label(host) not in MAIL_HOSTS and not hosts_pages(host))


def compare_domains(a: tuple[str, ...], b: tuple[str, ...], holders: Holders) -> Comparison:
    if shared := set(a).intersection(b):
        return SAME_DOMAIN, rarest(shared, holders)
    if shared := set(map(_label, a)).intersection(map(_label, b)):
        return DOMAIN_ALIKE, rarest(shared, holders)
    return OTHER_DOMAIN, ""


@lru_cache(maxsize=1 << 12)
def hosts_pages(host: str) -> bool:
    """Whether many organizations have a page on it, as on a social network."""
    labels = host.split(".")
    if any(".".join(labels[-count:]) in PAGE_HOSTS for count in (2, 3)):
        return True
    has_country_level = len(labels) > 2 and labels[-2] in ("co", "com")  # As in yelp.co.uk.
    return labels[-3 if has_country_level else -min(len(labels), 2)] in PAGE_BRANDS


def _label(domain: str) -> str:
    return domain.partition(".")[0]


EMAIL = Field(
    "email",
    reads=("emails",),
    clean=clean_emails,
    keys=tuple,
    compare=compare_emails,
    levels=(SAME_EMAIL, EMAIL_TYPO, MAILBOX_TYPO, SAME_MAILBOX, OTHER_EMAIL),
    as_text=min,
    sorts=True,
    shareable=True,
)
PHONE = Field(
    "phone",
    reads=("phones",),
    clean=clean_phones,
    keys=phone_keys,
    compare=compare_phones,
    levels=(SAME_PHONE, PHONE_TYPO, OTHER_EXTENSION, OTHER_PHONE),
    as_text=lambda phones: min(phone_keys(phones)),
    shareable=True,
)
DOMAIN = Field(
    "domain",
    reads=("domains",),
    clean=clean_domains,
    keys=lambda domains: {*domains, *map(_label, domains)},
    compare=compare_domains,
    levels=(SAME_DOMAIN, DOMAIN_ALIKE, OTHER_DOMAIN),
    as_text=lambda domains: _label(min(domains)),
    shareable=True,
)
