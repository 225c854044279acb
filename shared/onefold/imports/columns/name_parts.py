"""Recognises a column whose name is not in the table, by the words that the name is made of.

`Emails / Primary Email`, `user.profile.firstName` and `What is your phone number?` each hold a known name among words
that add nothing. A word that is not known to be harmless, as in `Manager Email`, leaves the column unrecognised.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from anyascii import anyascii

from onefold.duplicates.matching.vocabulary import word_set
from onefold.imports.columns.known_names import ADDRESS_FIELDS, Alias, look_up
from onefold.records.kinds import KindName

NAME_FIELDS = ("first_name", "last_name", "full_name")

_FILLERS = word_set("""
    what whats s is are your my the please enter provide preferred best current legal required optional
    c field fields value data details info information profile properties attributes traits link ihr ihre votre
""")
# What a file may call the person whom a row is about. Of two that it says as much of, the earlier here wins.
ROLES = (
    *("contact", "person", "attendee", "participant", "registrant", "invitee", "guest", "student", "patient"),
    *("member", "candidate", "applicant", "volunteer", "donor", "supporter", "employee", "respondent", "subscriber"),
    *("customer", "client", "lead", "prospect", "buyer", "recipient", "user", "billing"),
    *("teilnehmer", "mitglied", "kunde", "ansprechpartner", "cliente", "klant"),
)
# A name may begin with the group that its column is in, as in `Name / First Name`.
_GROUPS = {
    "name": NAME_FIELDS,
    **dict.fromkeys(("email", "emails"), ("emails",)),
    **dict.fromkeys(("phone", "phones"), ("phones",)),
    **dict.fromkeys(("address", "addresses", "location"), ADDRESS_FIELDS),
    "domain": ("domains",),
}
# What tells a person's emails or phones apart, as in `Primäre E-Mail-Adresse` and `Tél. professionnel`.
_WHICH_ONE = word_set("""
    primare sekundare dienstlich privat geschaftlich alternative nr principale secondaire professionnel personnel
    principal secundario secundaria alternativo particular trabajo casa primair secundair werk prive
    lichnyy rabochiy domashniy mobil nyy
""")
_SECOND_CHOICE = re.compile(r"se[ck][ou]nda|alternativ")
_ENGLISH_TOO = ("principal", "personnel")  # At the start of a name, they are other people.
_CHANNELS = {
    "emails": re.compile(
        r"email(?: adresse| adres)?|adresse (?:electronique|email)|(?:direccion de )?correo electronico"
    ),
    "phones": re.compile(r"(?:tel|telefon|telephone|telefono|telefoon)|landline(?: number)?"),
}
_FIELDS = {*NAME_FIELDS, *ADDRESS_FIELDS, *word_set("emails phones birth_date job_title organization name domains")}
_VAGUE_ALONE = word_set("first last given family account state position job title url web mail land born")
_REMARK = re.compile(r"\((?:[^()\s]+ ){2}[^()]*\)|\([dmy/. -]{6,}\)", re.I)  # Such as (DD/MM/YYYY).
# In Latin letters these would be mistaken for other names: 姓 becomes Xing.
_OTHER_SCRIPTS = {
    "first_name": "имя ім'я 名 名字 όνομα",
    "last_name": "фамилия прізвище 姓 姓氏 성 επώνυμο",
    "full_name": "фио піб 姓名 氏名 名前 お名前 이름 성명 ονοματεπώνυμο",
    "emails": "почта пошта 邮箱 电子邮件 电子邮箱 電子郵件 メール メールアドレス 이메일",
    "phones": "телефон мобильный 电话 電話 手机 手機 手机号 电话号码 電話番号 携帯電話 전화번호 휴대폰 τηλέφωνο",
    "organization": "компания организация компанія 公司 会社 会社名 회사 εταιρεία",
}


class Reading(NamedTuple):
    alias: Alias
    role: str  # One of ROLES, or blank.


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", anyascii(name[:200])).lower()
    return re.findall(r"[a-z]+|\d+", re.sub(r"\be[ _-]mail", "email", spaced))


@lru_cache(maxsize=8_192)
def read_by_parts(kind: KindName, name: str) -> Reading | None:
    if "@" in name:
        return None
    words = [word for word in words_of(_REMARK.sub("", name)) if word not in _FILLERS]
    role = next((word for word in ROLES if word in words), "") if kind == "contact" else ""
    rest = [word for word in words if not (role and word in ROLES)]
    if role and rest[-1:] == ["of"]:
        del rest[-1]
    if words == ["record"]:  # As Attio calls the column of names.
        return Reading(Alias("full_name" if kind == "contact" else "name", (200,)), "")
    if role and not rest:
        return Reading(Alias("full_name", (200,)), role)
    if (role, rest) == ("user", ["name"]):
        return None  # A login.
    if alias := _look_up_words(kind, rest) or _in_another_script(kind, name):
        return Reading(alias._replace(rank=(100 + alias.rank[0], *alias.rank[1:])), role)
    return None


def is_role_alone(reading: Reading) -> bool:
    """Such as `Guest`, which may also be a value in a row, or a column of yes and no."""
    return reading.alias.rank == (200,)


def _look_up_words(kind: KindName, words: list[str]) -> Alias | None:
    if not words or (len(words) == 1 and words[0] in _VAGUE_ALONE):
        return None
    channel = " ".join(word for word in words if word not in _WHICH_ONE)
    for field, pattern in _CHANNELS.items():
        if pattern.fullmatch(channel) and words[0] not in _ENGLISH_TOO and (field == "phones" or kind == "contact"):
            return Alias(field, (1 if _SECOND_CHOICE.search(" ".join(words)) else 0,))
    if words[:2] == ["primary", "location"]:
        words = words[1:]
    if words[:2] == ["domain", "name"]:
        words = [words[0], *words[2:]]
    unnumbered = [word for word in words if not word.isdigit()]
    attempts = [(words, _FIELDS), (unnumbered, {"emails", "phones"})]
    if group := _GROUPS.get(words[0]):
        attempts += [(words[1:], set(group)), (unnumbered[1:], set(group))]
        attempts += [([words[0].removesuffix("s"), *unnumbered[1:]], set(group) - set(ADDRESS_FIELDS))]
    for attempt, fields in attempts:
        if attempt and (alias := look_up(kind, " ".join(attempt))) and alias.field in fields:
            # The parts of `addresses.1.city` belong to another address than those of `addresses.0.city`.
            number = words[1] if attempt is not words and words[1].isdigit() else ""
            return alias._replace(address=alias.address + number)
    return None


def _in_another_script(kind: KindName, name: str) -> Alias | None:
    field = next((field for field, names in _OTHER_SCRIPTS.items() if name.strip().lower() in names.split()), None)
    if kind == "organization":
        field = {"organization": "name", "phones": "phones"}.get(field or "")
    return Alias(field, (0,)) if field else None
