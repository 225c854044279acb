"""What tells contacts apart, and who looks like a duplicate without being one."""

import re

from rapidfuzz.distance import OSA

from onefold.duplicates.matching import channels, names
from onefold.duplicates.matching.addresses import HOME, HOME_PLACE, MOVED_AWAY
from onefold.duplicates.matching.channels import EMAIL, MAX_VALUES, PHONE, clean_domains
from onefold.duplicates.matching.fields import (
    Caution,
    Comparison,
    Field,
    Holders,
    Kin,
    Level,
    Profile,
    commoner,
    difference,
    rarest,
)
from onefold.duplicates.matching.names import (
    COUPLE,
    FIRST_NAME,
    GENERATION,
    LAST_NAME,
    OTHER_FIRST,
    OTHER_LAST,
    SALUTATION,
)
from onefold.duplicates.matching.scripts import ACCENTS, ONE_ACCENTED, WRITING
from onefold.duplicates.matching.text import MAX_LETTERS, is_typo, phrase

SAME_BIRTH_DATE = Level("Same birth date", 0.92, typical=1 / 20_000)
SAME_BIRTHDAY = Level("Same birthday, with no year to compare", 0.9, floor=1 / 365, least=0.9, vague=True)
BIRTH_DATE_TYPO = Level("Birth dates a typo apart", 0.05, typical=1 / 20_000, spread=30)
YEAR_TYPO = Level("Born on 1 January, in years a typo apart", 0.01, typical=1 / 20_000, spread=30)
DECADE_TYPO = Level("Same birthday, a generation apart", 0.002, typical=1 / 20_000, spread=30, review=True)
BIRTH_DATE_IN_PART = Level("Birth dates that differ in the day, month or year alone", 0.005, floor=0.004)
BIRTH_DATE_ALIKE = Level("Somewhat similar birth dates", 0.004, floor=0.03)
OTHER_BIRTH_DATE = Level("Different birth dates", 0.002, floor=0.45, differs=True)
GENERATION_APART = Level("Born a generation apart", 0.001, floor=0.5, differs=True, review=True)

SAME_EMPLOYER = Level("Same organization or email domain", 0.8, typical=1 / 500)
OTHER_EMPLOYER = difference("Different organizations or email domains", 0.2)

SAME_JOB = Level("Same job title", 0.65, typical=1 / 15)
OTHER_JOB = difference("Different job titles", 0.35)

GENERATION_YEARS = range(16, 70)
_DATE = re.compile(r"(?:([0-9]{4})|-)[-/]([0-9]{2})[-/]([0-9]{2})")
_PLACEHOLDER_DATES = frozenset({"19000101", "19700101", "00010101", "00000000", "99991231", "18991230"})


def clean_birth_date(text: str | None) -> str:
    """YYYYMMDD, or MMDD with no year. An impossible date counts too, being usually one slip from the right one."""
    date = _DATE.fullmatch(text or "")
    digits = "".join(date.groups("")) if date else ""
    return "" if digits in _PLACEHOLDER_DATES else digits


def compare_birth_dates(a: str, b: str, holders: Holders) -> Comparison:
    if len(a) == 4 or len(b) == 4:
        return (SAME_BIRTHDAY if a[-4:] == b[-4:] else OTHER_BIRTH_DATE), ""
    if a == b:
        return SAME_BIRTH_DATE, a
    slips = OSA.distance(a, b, score_cutoff=2)
    if abs(int(a[:4]) - int(b[:4])) in GENERATION_YEARS:
        return (DECADE_TYPO, commoner(a, b, holders)) if slips == 1 else (GENERATION_APART, "")
    # The first of January often stands for a year alone, and most years of a decade are a typo apart.
    if slips == 1 and a[4:] == b[4:] == "0101":
        return YEAR_TYPO, commoner(a, b, holders)
    if slips == 1 or a == b[:4] + b[6:] + b[4:6]:
        return BIRTH_DATE_TYPO, commoner(a, b, holders)
    if a[4:] == b[4:] != "0101" or a[:6] == b[:6] or (a[:4], a[6:]) == (b[:4], b[6:]):
        return BIRTH_DATE_IN_PART, ""
    return (BIRTH_DATE_ALIKE if slips == 2 or a[:4] == b[:4] else OTHER_BIRTH_DATE), ""


def clean_employers(organization_ids: tuple[str, ...], emails: tuple[str, ...]) -> tuple[str, ...]:
    """Organizations' ids, then email domains marked with an @."""
    domains = clean_domains(tuple(email[:MAX_LETTERS].partition("@")[2] for email in emails))
    return (*organization_ids[:MAX_VALUES], *[f"@{domain}" for domain in domains])


def compare_employers(a: tuple[str, ...], b: tuple[str, ...], holders: Holders) -> Comparison:
    if shared := set(a).intersection(b):
        return SAME_EMPLOYER, rarest(shared, holders)
    if a[-1][:1] == b[-1][:1] == "@":
        return (None if is_typo(a[-1], b[-1]) else OTHER_EMPLOYER), ""
    return (None if "@" in (a[0][:1], b[0][:1]) else OTHER_EMPLOYER), ""  # An id cannot be compared with a domain.


def compare_jobs(a: str, b: str, _: Holders) -> Comparison:
    return (SAME_JOB, a) if a == b else (OTHER_JOB, "")


BIRTH_DATE = Field(
    "birth_date",
    reads=("birth_date",),
    clean=clean_birth_date,
    compare=compare_birth_dates,
    levels=(
        SAME_BIRTH_DATE,
        SAME_BIRTHDAY,
        BIRTH_DATE_TYPO,
        YEAR_TYPO,
        DECADE_TYPO,
        BIRTH_DATE_IN_PART,
        BIRTH_DATE_ALIKE,
        OTHER_BIRTH_DATE,
        GENERATION_APART,
    ),
    is_rounded=lambda date: date.endswith("0101"),
    sorts=True,
)
EMPLOYER = Field(
    "employer",
    reads=("organization_ids", "emails"),
    clean=clean_employers,
    keys=tuple,
    compare=compare_employers,
    levels=(SAME_EMPLOYER, OTHER_EMPLOYER),
    as_text=lambda employers: employers[-1][-12:],
    shareable=True,
)
JOB = Field(
    "job_title",
    reads=("job_title",),
    clean=phrase,
    compare=compare_jobs,
    levels=(SAME_JOB, OTHER_JOB),
    finds_candidates=False,
)

_AT_HOME = {"street": 0.95, "place": 0.98, "phone": 0.5, "email": 0.06, "employer": 0.3}
_AT_WORK = {"employer": 0.98, "street": 0.7, "place": 0.8, "phone": 0.5, "email": 0.01, "job_title": 0.1}

_PERSONAL = (channels.SAME_EMAIL, channels.EMAIL_TYPO, SAME_BIRTH_DATE, SAME_BIRTHDAY, BIRTH_DATE_TYPO)
_OWN_EMAILS = (channels.OTHER_EMAIL, channels.MAILBOX_TYPO, channels.SAME_MAILBOX)
_LIKE_LAST_NAMES = tuple(level for level in LAST_NAME.levels if not level.differs)
_LIKE_STREETS = tuple(level for level in HOME.levels if not level.differs)
_NEARBY = (*_LIKE_STREETS, *(level for level in HOME_PLACE.levels if not level.differs))
#: What strangers of one name seldom have in common.
_TELLING = (SAME_BIRTH_DATE, channels.SAME_EMAIL, channels.EMAIL_TYPO, channels.SAME_PHONE, *_NEARBY)
_ACCENT = "Could be twins or other relatives: an accent may make another name, and other details differ"
_CAUTIONS = (
    Caution(
        "Could be twins or other relatives: the first names are not the same, and no email is theirs alone",
        signs=(names.FIRST_TYPO, names.FIRST_VARIANT, names.INITIAL),
        proofs=(channels.SAME_EMAIL,),
        unshared=True,
    ),
    Caution(
        "Could be twins who use one email: the first names are not the same, and the phones and job titles differ",
        signs=(names.FIRST_TYPO, names.FIRST_VARIANT),
        only_with=(channels.OTHER_PHONE, OTHER_JOB),
        proofs=(SAME_JOB,),
    ),
    Caution(
        _ACCENT,
        signs=(channels.OTHER_PHONE, OTHER_JOB),
        only_with=(ONE_ACCENTED, channels.OTHER_EMAIL),
        proofs=(channels.SAME_EMAIL,),
    ),
    Caution(
        _ACCENT,
        signs=(channels.OTHER_EMAIL,),
        only_with=(ONE_ACCENTED,),
        proofs=(channels.SAME_EMAIL, channels.SAME_PHONE, SAME_JOB),
    ),
    Caution(_ACCENT, signs=(OTHER_JOB,), only_with=(ONE_ACCENTED, channels.OTHER_PHONE), proofs=(SAME_JOB,)),
    Caution(
        "Could be namesakes, such as a parent and child: details differ, and no email or birth date agrees",
        signs=(*_OWN_EMAILS, channels.OTHER_PHONE, OTHER_BIRTH_DATE, OTHER_EMPLOYER, OTHER_JOB),
        proofs=_PERSONAL,
    ),
    Caution(
        "Could be namesakes, such as a parent and child: no email, birth date, phone or employer agrees",
        signs=(*FIRST_NAME.levels, *LAST_NAME.levels, *HOME.levels),
        proofs=(*_PERSONAL, channels.SAME_PHONE, SAME_EMPLOYER),
    ),
    Caution(
        "Could be twins or housemates: no first name or email agrees",
        signs=(SAME_BIRTH_DATE, SAME_BIRTHDAY, BIRTH_DATE_TYPO, YEAR_TYPO, OTHER_LAST),
        proofs=(*FIRST_NAME.levels, channels.SAME_EMAIL, channels.EMAIL_TYPO),
    ),
    Caution(
        "Could be strangers: no last name, birth date, email, phone or street agrees",
        signs=(*BIRTH_DATE.levels, *HOME_PLACE.levels),
        proofs=(
            *_LIKE_LAST_NAMES,
            *_LIKE_STREETS,
            SAME_BIRTH_DATE,
            channels.SAME_EMAIL,
            channels.EMAIL_TYPO,
            channels.SAME_PHONE,
        ),
    ),
    Caution(
        "Could be strangers: no last name or place agrees, and a birth date of 1 January may be only the year",
        signs=(SAME_BIRTH_DATE,),
        proofs=(*_TELLING, *_LIKE_LAST_NAMES),
        exact=True,
    ),
    Caution(
        "Could be namesakes: the places differ, and a birth date of 1 January may be only the year",
        signs=(MOVED_AWAY,),
        only_with=(SAME_BIRTH_DATE,),
        proofs=(*_TELLING, SAME_JOB),
        exact=True,
    ),
    Caution(
        "Could be namesakes: the birth dates are only close, and no email, phone or place agrees",
        signs=(BIRTH_DATE_TYPO,),
        proofs=_TELLING,
    ),
    Caution(
        "Could be namesakes, such as cousins: the years of birth differ, and no email or phone agrees",
        signs=(YEAR_TYPO,),
        proofs=(SAME_BIRTH_DATE, channels.SAME_EMAIL, channels.EMAIL_TYPO, channels.SAME_PHONE),
    ),
)

CONTACTS = Profile(
    fields=(
        FIRST_NAME,
        LAST_NAME,
        GENERATION,
        COUPLE,
        SALUTATION,
        WRITING,
        ACCENTS,
        EMAIL,
        PHONE,
        BIRTH_DATE,
        HOME,
        HOME_PLACE,
        EMPLOYER,
        JOB,
    ),
    kin=(
        Kin("household", 0.02, {**_AT_HOME, "last_name": 0.75}, crowds=True, learned=("phone", "email")),
        Kin("colleagues", 0.2, {**_AT_WORK, "first_name": 0.01}, crowds=True, learned=("phone", "email")),
        Kin("twins", 0.003, {**_AT_HOME, "last_name": 0.98, "birth_date": 1}, among="household"),
        Kin("parent and child", 0.003, {**_AT_HOME, "first_name": 1, "last_name": 1, "email": 0.03}, among="household"),
        Kin("namesakes", 0.02, {"first_name": 1, "last_name": 1, "place": 0.1}),
    ),
    cautions=_CAUTIONS,
    name=FIRST_NAME,
    anchors=(SAME_BIRTH_DATE, BIRTH_DATE_TYPO),
    entry_errors=(OTHER_LAST, OTHER_BIRTH_DATE),
    entry_errors_or_kin=(OTHER_FIRST, GENERATION_APART),
)
