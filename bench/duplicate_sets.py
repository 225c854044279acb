"""Made-up labelled sets for the duplicate finder, with the look-alikes that real workspaces have.

Rows have the columns of a CRM export, and `entity` says which of them are one person or organization.
"""

import random
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from itertools import accumulate, islice

from nicknames import NickNamer
from rapidfuzz.distance import OSA

Row = dict[str, str]

SYLLABLES = [
    start + vowel + end
    for start in [
        "b",
        "d",
        "j",
        "z",
        "h",
        "k",
        "l",
        "m",
        "n",
        "p",
        "r",
        "s",
        "t",
        "v",
        "w",
        "br",
        "ch",
        "gr",
        "th",
        "st",
    ]
    for vowel in "aeiou"
    for end in ("", "n", "r", "l", "s", "m")
]
JOBS = ["Manager", "Engineer", "Sales Director", "Accountant", "Nurse", "Teacher", "Analyst", "Buyer", "Founder"]
TRADES = ["Bakery", "Dental Clinic", "Learning Center", "Motors", "Consulting", "Logistics", "Cafe", "Law Group"]
MAIL_HOSTS = ["gmail.com", "yahoo.com", "outlook.com"]


class Maker:
    def __init__(self, seed: int, first_names: Iterable[str] = ()) -> None:
        self.random = random.Random(seed)
        self.nicknames = {name: sorted(short) for name, short in sorted(NickNamer().nickname_lookup.items())}
        self.first_names = [name for name in first_names or self.nicknames if name.isalpha()]
        self.random.shuffle(self.first_names)
        self.first_name = self._skewed(self.first_names, 12)
        self.last_name = self._skewed([self.word() for _ in range(60_000)], 8)
        self.street = self._skewed([self.word() for _ in range(8_000)], 10)
        self.city = self._skewed([(self.word(), self.random.randrange(1000, 9990)) for _ in range(1_500)], 2)

    def _skewed(self, values, flatness):
        """Draws as real names are spread: a few are very common, and most are rare."""
        weights = list(accumulate(1 / (rank + flatness) for rank in range(len(values))))
        return lambda: self.random.choices(values, cum_weights=weights)[0]

    def sometimes(self, share: float) -> bool:
        return self.random.random() < share

    def word(self) -> str:
        return "".join(self.random.choices(SYLLABLES, k=self.random.choice([2, 2, 3]))).title()

    def phone(self) -> str:
        return f"({self.random.randrange(201, 990)}) {self.random.randrange(200, 999)}-{self.random.randrange(9999):04}"

    def birth_date(self, earliest: int = 1940, years: int = 65) -> str:
        return str(date(earliest, 1, 1) + timedelta(self.random.randrange(years * 365)))

    def address(self) -> Row:
        city, code = self.city()
        street = f"{self.random.randrange(1, 2000)} {self.street()} {self.random.choice(['Street', 'Road', 'Avenue'])}"
        return {"Street": street, "City": city, "Postal Code": f"{code}{self.random.randrange(10)}"}

    def typo(self, text: str) -> str:
        at = self.random.randrange(max(len(text) - 1, 1))
        letter = self.random.choice("0123456789" if text[at].isdigit() else "abcdefghijklmnopqrstuvwxyz")
        slips = [letter + text[at + 1 :], text[at + 1 : at + 2] + text[at] + text[at + 2 :]]
        if not text[at].isdigit():
            slips += [text[at + 1 :], letter + text[at:]]
        return text[:at] + self.random.choice(slips)

    def worn(self, row: Row, noise: float) -> Row:
        """The row as someone else might enter it: each cell may be mistyped or left out."""
        return {
            column: "" if not cell or self.sometimes(noise) else self.typo(cell) if self.sometimes(noise) else cell
            for column, cell in row.items()
        }

    def person(self, last_name: str, shared: Row, domain: str = "", first: str = "") -> Row:
        first = first or self.first_name()
        number = "" if domain else self.random.randrange(1000)
        email = (
            f"{self.random.choice([first, first[0]])}.{last_name}{number}@{domain or self.random.choice(MAIL_HOSTS)}"
        )
        own = {"First Name": first.title(), "Last Name": last_name, "Email": email.lower(), "Phone": self.phone()}
        own |= {"Birth Date": self.birth_date(), "Job Title": self.random.choice(JOBS), "Company": ""}
        return own | shared

    def household(self) -> list[Row]:
        last_name, home = self.last_name(), self.address()
        if self.sometimes(0.5):
            home["Phone"] = self.phone()
        members = [self.person(last_name, home) for _ in range(self.random.choice([1, 1, 1, 2, 2, 3]))]
        if self.sometimes(0.02):
            members.append(self.person(last_name, home) | {"Birth Date": members[0]["Birth Date"]})
        if self.sometimes(0.02):
            born = self.birth_date(int(members[0]["Birth Date"][:4]) + 20, 15)
            members.append(self.person(last_name, home) | {"First Name": members[0]["First Name"], "Birth Date": born})
        return members

    def family(self) -> list[Row]:
        """A household that is hard to tell apart, and sometimes a namesake who lives in the same city."""
        last_name, home = self.last_name(), self.address()
        if self.sometimes(0.5):
            home["Phone"] = self.phone()
        if self.sometimes(0.05):
            home["Email"] = self.person(last_name, {})["Email"]
        members = [self.person(last_name, home) for _ in range(self.random.choice([1, 2, 2, 3]))]
        first, born = members[0]["First Name"].lower(), members[0]["Birth Date"]
        if self.sometimes(0.1):
            close = [name for name in self.first_names if 0 < OSA.distance(name, first) <= 2]
            twin = min(close, key=lambda name: OSA.distance(name, first)) if close and self.sometimes(0.5) else ""
            members.append(self.person(last_name, home, first=twin) | {"Birth Date": born})
        if self.sometimes(0.1):
            child = self.person(last_name, home, first=first)
            members.append(child | {"Birth Date": self.birth_date(int(born[:4]) + 20, 15)})
        if self.sometimes(0.1):
            members.append(self.person(last_name, self.address() | {"City": home["City"]}, first=first))
        return list({(row["First Name"], row["Birth Date"]): row for row in members}.values())

    def office(self) -> list[Row]:
        name = self.word() + self.word().lower()
        domain, shared = f"{name.lower()}.com", self.address() | {"Company": name, "Phone": self.phone()}
        staff = min(int(self.random.paretovariate(0.9)) + 1, 3000)
        by_email = {row["Email"]: row for row in (self.person(self.last_name(), shared, domain) for _ in range(staff))}
        return [row | {"Email": f"info@{domain}"} if self.sometimes(0.1) else row for row in by_email.values()]

    def circle(self) -> list[Row]:
        return self.office() if self.sometimes(0.1) else self.household()

    def person_again(self, row: Row, noise: float) -> Row:
        row = dict(row)
        if self.sometimes(noise):
            row["First Name"] = self.random.choice(
                self.nicknames.get(name := row["First Name"].lower(), [name])
            ).title()
        if self.sometimes(noise):
            row["Email"] = self.person(row["Last Name"], {})["Email"]
        if self.sometimes(noise):
            row["Phone"] = self.phone()
        if self.sometimes(noise / 2):
            row |= self.address()
        if self.sometimes(noise / 5):
            row["Last Name"] = self.last_name()
        if self.sometimes(noise / 5):
            row["First Name"], row["Last Name"] = row["Last Name"], row["First Name"]
        return self.worn(row, noise) | {"Company": row["Company"]}

    def chain(self) -> list[Row]:
        """One organization, or the branches of one, which share a name, a domain and often a phone and a city."""
        brand = f"{self.last_name()} {self.word()}" if self.sometimes(0.7) else self.word()
        name, phone, first = f"{brand} {self.random.choice(TRADES)}", self.phone(), self.address()
        branches = 1 if self.sometimes(0.85) else min(int(self.random.paretovariate(1.2)) + 1, 500)
        rows = []
        for _ in range(branches):
            site = self.address() | ({"City": first["City"]} if self.sometimes(0.5) else {})
            own_name = f"{name} - {self.street()}" if branches > 1 and self.sometimes(0.4) else name
            own_phone = phone if self.sometimes(0.5) else self.phone()
            rows.append(
                {"Name": own_name, "Domain": f"{brand.replace(' ', '').lower()}.com", "Phone": own_phone} | site
            )
        if self.sometimes(0.1):
            neighbour = {"Name": f"{self.word()} {self.random.choice(TRADES)}", "Domain": "", "Phone": self.phone()}
            rows.append(rows[0] | neighbour)
        return rows

    def organization_again(self, row: Row, noise: float) -> Row:
        name = row["Name"]
        forms = [name, name.upper(), f"{name}, Inc.", f"The {name} LLC", name.rpartition(" ")[0].rstrip(" -")]
        street = row["Street"].replace("Street", "St.").replace("Road", "Rd") + self.random.choice(["", ", Suite 2"])
        again = self.worn(row | {"Name": self.random.choice(forms), "Street": street}, noise)
        return again | {"Name": again["Name"] or name, "Domain": row["Domain"] if self.sometimes(0.5) else ""}

    def labelled(self, size: int, originals, again, repeated: float, noise: float) -> list[Row]:
        def rows() -> Iterator[Row]:
            while True:
                for original in originals():
                    entity = {"entity": f"{self.random.getrandbits(64):x}"}
                    yield original | entity
                    for _ in range(20):
                        if not self.sometimes(repeated):
                            break
                        yield again(original, noise) | entity

        made = list(islice(rows(), size))
        self.random.shuffle(made)
        return [{"ID": str(number)} | row for number, row in enumerate(made, 1)]


def people(size: int, *, repeated: float = 0.2, noise: float = 0.12, seed: int = 1) -> list[Row]:
    """Households and offices. `repeated` is the chance of one more copy of a person, and `noise` of each slip."""
    maker = Maker(seed)
    return maker.labelled(size, maker.circle, maker.person_again, repeated, noise)


def families(
    size: int, *, repeated: float = 0.2, noise: float = 0.12, seed: int = 1, first_names: Iterable[str] = ()
) -> list[Row]:
    """One family in ten has twins, half of them with close names. As many have a child or a namesake of one name."""
    maker = Maker(seed, first_names)
    return maker.labelled(size, maker.family, maker.person_again, repeated, noise)


def organizations(size: int, *, repeated: float = 0.2, noise: float = 0.12, seed: int = 1) -> list[Row]:
    maker = Maker(seed)
    return maker.labelled(size, maker.chain, maker.organization_again, repeated, noise)
