"""Tells a column of the row's own names, emails or phones from one of someone else's, such as their manager's."""

import re
from collections.abc import Collection, Sequence

from onefold.duplicates.matching.vocabulary import word_set
from onefold.imports.columns.name_parts import NAME_FIELDS, is_role_alone, read_by_parts, words_of
from onefold.imports.models import Column

MIN_ROWS = 2
BY_CHANCE = 0.15  # The share of rows in which a stranger's email may seem to be made of the name.

_SOMEONE_ELSES = word_set("""
    owner manager mgr assistant asst pa secretary supervisor boss report reporting rep agent by referrer referral
    referred referee reference assigned assignee creator author approver recruiter interviewer salesperson advisor coach
    mentor tutor sponsor inviter parent guardian mother father spouse partner child emergency kin host organizer sender
    teacher doctor company organization employer account support team cc bcc
    assistent assistentin vorgesetzter vorgesetzten betreuer eltern notfall responsable assistante urgence asistente
""")
# All that a column may say and still be plainly the row's own, whatever its values.
_NOBODY_ELSES = word_set("reply to email mail contact address reach login user username name who column")


def other_roles(columns: Sequence[Column]) -> set[str]:
    """Such as "guest", if the file has a `Guest Name` that was not taken for the row's own."""
    readings = (read_by_parts("contact", column.name) for column in columns if column.field == "custom")
    names = (each for each in readings if each and each.alias.field in NAME_FIELDS and not is_role_alone(each))
    return {each.role for each in names}


def names_someone_else(column_name: str, other_roles: Collection[str]) -> bool:
    words = {form for word in words_of(column_name) for form in (word, word.removesuffix("s"))}
    return not (words.isdisjoint(_SOMEONE_ELSES) and words.isdisjoint(other_roles))


def names_nobody_else(column_name: str) -> bool:
    return all(word in _NOBODY_ELSES or word.isdigit() or len(word) == 1 for word in words_of(column_name))


def are_of_different_people(names: Sequence[str], emails: Sequence[str]) -> bool:
    """Takes one of each for each row. No list has every word for another person, but most emails echo their owner."""
    pairs = [
        (words_of(name), mailbox)
        for name, email in zip(names, emails, strict=False)
        if re.match(r"[A-Za-z\u00c0-\u024f]", name)  # Other scripts are spelled in Latin letters in too many ways.
        if len(mailbox := re.sub(r"[^a-z]", "", email.lower().rpartition("@")[0])) > 2
    ]
    if len({mailbox for _, mailbox in pairs}) < MIN_ROWS:  # Such as user1@ and user2@, which say nothing.
        return False
    return sum(_echoes(mailbox, words) for words, mailbox in pairs) <= BY_CHANCE * len(pairs)


def _echoes(mailbox: str, words: list[str]) -> bool:
    initials = "".join(word[0] for word in words)
    return any(len(word) > 1 and word[:4] in mailbox for word in words) or (
        len(words) > 1 and mailbox.startswith(initials)
    )
