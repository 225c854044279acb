"""The table of known column names, and how a header is looked up in it.

Names are compared by their letters and digits alone, so `E-mail Address`, `email_address` and `EmailAddress` are one.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from anyascii import anyascii

from onefold.records.kinds import KindName

# Within a field, an earlier name is preferred where a file has several.
_SHARED = {
    "external_ids": "external ids",
    "phones": "phone, phones, phone number, phone numbers, phone no, telephone, telephone number, tel, tel no, "
    "direct dial, mobile, mobile number, mobile no, cell, cell number, cellphone, cellular, contact number, telefon, "
    "telefonnummer, telefono, telefone, telefoon, telefoonnummer, numero de telephone, mobil, mobiltelefon, handy, "
    "portable, tel mobile, movil, celular, cellulare, mobiel, contact no, mob, handynummer, mobilnummer",
    "street": "street, street address, address, address line, street line, address 1 line, addr, strasse, "
    "adresse, rue, direccion, calle, indirizzo, adres, straat, endereco, adress, ulica, ulice, street address line",
    "city": "city, town, town city, city town, locality, city town village locality, suburb, ort, stadt, ville, "
    "ciudad, citta, plaats, cidade, poststed, miasto, mesto",
    "region": "state, region, province, state province, state region, state county, province state, county, "
    "state code, province code, state province code, state region code, bundesland, provincia",
    "postal_code": "postal code, postcode, zip, zip code, zip postal code, zip postal, postal zip code, postal, plz, "
    "postleitzahl, code postal, codigo postal, postnummer, kod pocztowy, psc",
    "country": "country, country region, country territory, country name, country code, country region code, land, "
    "pays, pays region, land region, pais, paese, kraj region, zeme",
    "tags": "tags, tag, labels, label, categories, groups, group membership, kategorien",
    "custom_fields": "custom",
    # The two columns that a file of rejects adds, so that it can be corrected and imported as it is.
    "ignore": "rejected line, rejected because",
}
_ID = "id, record id, external id, rec id, crm id, uid, unique id, id 18, case safe id, datensatz id, copper id"
_COMPANY = (
    "company, company name, organization, organization name, organisation, organisation name, account name, "
    "associated company, associated company primary, primary associated company, account, account account name, "
    "company account, org, org name, employer, business name, firma, firmenname, unternehmen, societe, entreprise, "
    "empresa, azienda, bedrijf, bedrijfsnaam, foretag"
)
ALIASES: dict[KindName, dict[str, str]] = {
    "contact": {
        **_SHARED,
        "id": f"{_ID}, record id contact, do not modify contact",
        "first_name": "first name, given name, first, given, forename, fname, vorname, prenom, nombre, nome, "
        "voornaam, fornavn, fornamn, imie, jmeno, krestni jmeno, name first, name given",
        "last_name": "last name, family name, surname, last, family, lname, nachname, familienname, nom, "
        "nom de famille, apellido, apellidos, cognome, sobrenome, achternaam, etternavn, efternavn, efternamn, "
        "nazwisko, prijmeni, name last, name family",
        "full_name": "full name, name, display name, complete name, contact, person, nom complet, nombre completo, "
        "naam, navn, namn, first and last name, first last name, vor und nachname, nom et prenom, nombre y apellidos",
        "emails": "email, emails, email address, email addresses, email id, mail, mail address, emailadresse, "
        "emailadres, adresse email, adresse de messagerie, courriel, correo, correo electronico, epost, epostadresse",
        "job_title": "job title, position, organization title, job, job role, job position, designation, occupation, "
        "profession, fonction, poste, cargo, puesto, functie, stilling, title",
        "birth_date": "birth date, birthday, date of birth, dob, bday, born, geburtstag, geburtsdatum, "
        "date de naissance, anniversaire, fecha de nacimiento, geboortedatum, fodselsdato, "
        "data urodzenia, datum narozeni",
        "organization": f"{_COMPANY}, related company, parent customer id name, default address company, "
        "works at, works for, workplace, affiliation, institution, firm",
        "organization_id": "account id, organization id, company id, associated company id, associated company ids, "
        "primary associated company id, org id, account name id",
        "organizations": "organizations",
        "email_opt_out": "email opt out, has opted out of email, unsubscribed from all email, opt out, opted out, "
        "unsubscribed, do not email, do not disturb, dnd, clean time, email blacklisted, email blocklisted, "
        "blacklist, blacklisted, is blacklisted, abgemeldet",
        "email_opt_in": "email opt in, opt in, opted in, subscribed, is subscribed, accepts marketing, "
        "accepts email marketing, send marketing materials, newsletter",
        "email_status": "email status, marketing status, subscription status, subscriber status, member status, status",
    },
    "organization": {
        **_SHARED,
        "id": f"{_ID}, record id company, do not modify account",
        "name": f"name, {_COMPANY}, customer name, nom, nombre, naam, navn, namn",
        "domains": "domain, domains, domain name, email domain, website, website url, web page, web, homepage, url, "
        "webseite, site web, sitio web",
        "parent": "parent, parent name, parent account, parent account name, parent company, parent organization",
        "parent_id": "parent id, parent account id, parent company id, parent organization id",
    },
}
ADDRESS_FIELDS = ("street", "city", "region", "postal_code", "country")
# For a value that is split over several columns.
BIRTH_PARTS = ("birth_year", "birth_month", "birth_day")
PHONE_PARTS = ("phone_country", "phone_area_code", "phone_extension")

# What some systems put before every column: "Person - First name", "properties.email".
_PREFIXES: dict[KindName, str] = {
    "contact": "person|contact|lead|customer|subscriber|properties|attributes|fields|mergefields",
    "organization": "organization|organisation|company|account|properties|attributes|fields",
}
# What tells several emails, phones or addresses apart, in order of preference: "Business Phone 2", "Email - Home".
_QUALIFIERS = (
    *("primary", "main", "default", "mailing", "work", "business", "office", "direct", "billing", "geschaftlich"),
    *("bureau", "mobile", "cell", "home", "personal", "private", "privat", "domicile", "shipping", "secondary"),
    *("second", "alternative", "alternate", "alt", "additional", "hsadditional", "other"),
)
_QUALIFIED_FIELDS = ("emails", "phones", "domains", *ADDRESS_FIELDS)
_QUALIFIER = re.compile("|".join(_QUALIFIERS))
# "Address 1 - City", "E-mail 2 - Value", "City of Address".
_QUALIFIED = re.compile(
    rf"(?:{_QUALIFIER.pattern})*?(?:address(?=\d*[a-z]{{3}})\d*)??(?P<name>{{names}})"
    rf"(?:{_QUALIFIER.pattern}|\d|value|of|postaladdress|address|adresse|textonly)*"
)

# Every system has its own words for consent, and missing an opt-out does harm, so these are found anywhere in a name.
_ABOUT_EMAIL = r"^(?=.*(?:email|mailing|newsletter|marketing)).*"
_MAIL = r"(?:all|bulk|marketing|promotional)*(?:e?mail(?:ing)?s?|newsletters?|marketing|promotions|communications?)"
_AGREE = r"(?:receive|send|allow|accept|get|opt(?:ed)?in|consent|agree|subscribed?)(?:to|for|our|the|any)*"
_OPT_OUT = (
    # An opt-in's words with a negation, as in `I do not want to receive emails`. These are tried before the opt-ins.
    rf"(?:not|never|dont|cant)(?:wants?|wish|like|to|be)*{_AGREE}{_MAIL}|disallow(?:ed)?{_MAIL}|can(?:no)?te?mail",
    rf"{_MAIL}(?:is|are)?(?:not|nicht|non)(?:allowed|permitted|wanted|ok|opt(?:ed)?in|erlaubt|erwunscht|autorise)",
    rf"^no{_MAIL}(?:consent|permission|optin)|{_MAIL}(?:consent|permission|optin)(?:denied|declined|refused)",
    r"(?<!optin)(?<!optinor)opt(?:ed|s)?out|unsub(?!mit|stant|sid)",
    r"(?:d(?:onot|ont)|never)(?:allow|send|bulk)*(?:e?mail|contact|market|solicit)",
    rf"{_MAIL}(?:is|are)?(?:disabled|blocked|suppress|stop|excluded|refused|declined|denied|bl[ao]cklist|off$)",
    rf"(?:disable|block|suppress|stop|exclude|remove|refuse|decline)[sd]?(?:ed)?(?:from)?{_MAIL}(?:list)?c?$",
    rf"^(?:is|has|wants)?(?:no{_MAIL}|nocontact|dnc|dne|suppress(?:ed|ion)?(?:list|at|date)?)(?:flag|please)?c?$",
    r"notsubscribed|consent(?:withdrawn|revoked)|(?:marked|reported)(?:as)?spam|spamcomplain",
    r"desabonn|desinscri|nepascontacter|werbesperre|werbewiderspruch|keine?(?:werbung|email|newsletter)|abgemeldet",
    r"abbestell|afgemeld|uitgeschreven|dadodebaja|nocontactar|disiscritt|descadastr|^baja$|^otpis(?:an|alsya|ka)",
)
_OPT_IN = (
    rf"{_ABOUT_EMAIL}(?:opt(?:ed)?in|consent|subscribed|permission|einwilligung|erlaubt|abonniert|(?<!des)abonne(?!ment)|acept|accepte)",
    r"opt(?:ed)?in(?:or)?(?:opt(?:ed)?)?out|^(?:subscribe|nieuwsbrief|nyhetsbrev|nyhedsbrev)$",
    rf"{_MAIL}(?:is|are)?(?:enabled|allowed|permitted|ok|okay)c?$",
    rf"(?:allows?|accepts?|enable|receives?|wants?|agreed?s?|subscribe|join|signup)(?:to|for|our|the)*{_MAIL}(?:list|updates)?c?$",
    r"^(?:ok|okay|can|may|permission|consent)(?:to|we|be)*(?:email|contact|market)(?:ed|you)?c?$",
    r"^(?:send(?:marketing)?(?:emails|newsletters?)|marketingemails|newslettersignup)c?$",
    r"^(?:is)?(?:emailable|contactable|marketable|marketing|mailinglist|(?:gdpr)?consent(?:given)?)c?$",
)
_CONSENT = {
    "email_opt_out": "|".join(_OPT_OUT),
    "email_opt_in": "|".join(_OPT_IN),
    "email_status": rf"{_ABOUT_EMAIL}(?:status|subscription|preference)",
}
_OTHER_CHANNEL = re.compile(r"sms|text|whatsapp|phone|call(?!y)|fax|post|donotmail|cookie|photo|pension|directory")
_NOT_THE_ANSWER = re.compile(
    r"url|link|token|reason|campaign|source|mode$|track|double|(?:consent|optin)(?:required|requested|pending)"
    r"|(?:unsubscribe|optout)s?(?:rate|code|key|hash|id)$|^(?:can|not)unsub"
)


class Alias(NamedTuple):
    field: str
    rank: tuple[int, ...] = ()  # Lower is preferred, and comes first in a list.
    address: str = ""  # Which of a row's addresses the column is part of: "home", "billing", "2".


def normalized_name(name: str) -> str:
    """A column name as it is compared: only its letters and digits, in lower case and without accents."""
    return re.sub(r"[^a-z0-9]", "", anyascii(name).lower()) or name.strip().casefold()


def look_up(kind: KindName, header: str) -> Alias | None:
    return None if len(header) > 100 or "@" in header else _look_up_header(kind, header)


@lru_cache(maxsize=8_192)
def _look_up_header(kind: KindName, header: str) -> Alias | None:
    name = normalized_name(header)
    if alias := _look_up(kind, name):
        return alias
    alias = _look_up(kind, re.sub(rf"^(?:{_PREFIXES[kind]})", "", name))
    return alias and alias._replace(rank=(*alias.rank, 1))  # "ID" is preferred to "Customer ID".


@lru_cache(maxsize=2_048)
def consent_field(header: str) -> str | None:
    """For a column of contacts that the table does not know, such as `Newsletter_Opt_Out__c`."""
    name = _without_mailing_list(header)
    found = (field for field, words in _CONSENT.items() if re.search(words, name))
    return next(found, None) if is_about_email_consent(header) else None


def is_about_email_consent(header: str) -> bool:
    """Whether the column could be: it is not about another channel, or a detail such as the reason."""
    name = _without_mailing_list(header)
    return not (_NOT_THE_ANSWER.search(name) or (_OTHER_CHANNEL.search(name) and "email" not in name))


def _without_mailing_list(header: str) -> str:
    return re.sub(r"(?<=optedoutofemail).*", "", normalized_name(header))  # HubSpot goes on to name the list.


def loose_pattern(kind: KindName, field: str, names: str) -> str:
    """For Postgres: one of the names, perhaps with a prefix and qualifiers."""
    name = _QUALIFIED.pattern.replace("?P<name>{names}", names) if field in _QUALIFIED_FIELDS else f"({names})"
    return f"^({_PREFIXES[kind]})?{name}$"


def consent_pattern(field: str) -> str | None:
    """For Postgres: the names that `consent_field` takes for this field."""
    about_email = f"^(?!.*(?:{_NOT_THE_ANSWER.pattern}))(?:(?=.*email)|(?!.*(?:{_OTHER_CHANNEL.pattern})))"
    return f"{about_email}.*(?:{_CONSENT[field]})" if field in _CONSENT else None


def _look_up(kind: KindName, name: str) -> Alias | None:
    names, qualified = _index(kind)
    if name in names:
        return names[name]
    if kind == "contact" and (first_job := re.fullmatch(r"(organization)1(name|title)", name)):
        return names[first_job[1] + first_job[2]]
    if not (match := qualified.fullmatch(name)):
        return None
    alias = names[match["name"]]
    qualifiers = _QUALIFIER.findall(name[: match.start("name")] + name[match.end("name") :])
    preference = max((_QUALIFIERS.index(word) + 1 for word in qualifiers), default=0)
    numbers = [int(digits) for digits in re.findall(r"\d", name)]
    # A number at the end is a line of the street ("Street 2"). Any other says which address ("Address 2 - Street").
    which = re.sub(r"[a-z1]", "", name.rstrip("0123456789") if alias.field == "street" else name)
    label = re.sub("business|office", "work", "".join(qualifiers))  # One file may say Business Street and Work City.
    return Alias(alias.field, (preference, *(numbers or [0]), alias.rank[-1]), label + which)


@lru_cache
def _index(kind: KindName) -> tuple[dict[str, Alias], re.Pattern[str]]:
    names = {
        normalized_name(name): Alias(field, (0, 0, position))
        for field, listed in ALIASES[kind].items()
        for position, name in enumerate(listed.split(","))
    }
    qualifiable = sorted((name for name in names if names[name].field in _QUALIFIED_FIELDS), key=len, reverse=True)
    return names, re.compile(_QUALIFIED.pattern.replace("{names}", "|".join(qualifiable)))
