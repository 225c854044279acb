"""vCards as phones and mail programs write them."""

import quopri

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onefold.imports.options import Unreadable
from tests.imports.support import SAMPLES, counts, read, records

IDA = {"first_name": "Ida", "last_name": "Ravn"}


def card(*lines, version="2.1"):
    return "\r\n".join(["BEGIN:VCARD", f"VERSION:{version}", *lines, "END:VCARD", ""])


def sample(name):
    return (SAMPLES / f"vcard-{name}.vcf").read_bytes()


def test_a_soft_break_with_nothing_after_it_ends_the_value():
    assert [(each["phones"], each["custom"]) for each in records(sample("qp-trailing-soft-break"))] == [
        (["+491715550123"], {"Notes": "Schlüssel im Büro"}),
        (["+491715550124"], {"Notes": "Grüße"}),
    ]


@pytest.mark.parametrize(
    ("value", "note"),
    [
        ("Meet at=\r\n the gate", "Meet at the gate"),
        ("=D0=9A=D0=B0=\r\n =D0=BF", "Кап"),
        ("a b =D0=\r\n =9A", "a b К"),
        ("=D0=9A=\r\n D0=B0", "Ка"),
        ("One=0D=0A=\r\nTel: 5", "One\nTel: 5"),
        ("On=\r\r\ne", "One"),
        ("One=", "One"),
        ("C:\\new", "C:\\new"),
    ],
)
def test_quoted_printable_is_joined_however_it_was_broken(value, note):
    [ida] = records(card(f"NOTE;CHARSET=UTF-8;QUOTED-PRINTABLE:{value}", "N:Ravn;Ida"))
    assert ida == IDA | {"custom": {"Notes": note}}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("aZ9é Ж=:", min_size=1, max_size=150).map(str.strip).filter(lambda text: text[:1].isalpha()))
def test_any_note_comes_back_from_quoted_printable(note):
    value = quopri.encodestring(note.encode()).decode().replace("\n", "\r\n")
    if "=\r\n " not in value or " " in value.replace("=\r\n ", ""):  # Otherwise its one space could be an indent.
        [ida] = records(card("N:Ravn;Ida", f"NOTE;ENCODING=QUOTED-PRINTABLE:{value}"))
        assert ida["custom"] == {"Notes": note}


def test_each_property_is_read_in_its_own_encoding():
    cards = [
        card("N;CHARSET=SHIFT_JIS:表;太郎").encode("cp932"),
        card("N;CHARSET=windows-1251:Петров;Иван").encode("cp1251"),
        card("N;CHARSET=windows-1252:Käfer;Jürgen").encode(),
        card("N;CHARSET=no-such;ENCODING=BASE64:UmF2bjtJZGE=").encode(),
    ]
    assert [each["last_name"] for each in records(b"".join(cards))] == ["表", "Петров", "Käfer", "Ravn"]
    assert [each["last_name"] for each in records(sample("qp-indented-fold"))] == ["Капустина"] * 2


def test_an_encoding_that_no_property_names_is_detected_or_given():
    layout, [parsed] = read(sample("qp-no-charset"))
    assert (layout.encoding, parsed.fields["last_name"], parsed.warnings) == ("Windows-1252", "Käfer", [])
    assert records(card("N;QUOTED-PRINTABLE:Ko=F1;Jan"), encoding="cp1250")[0]["last_name"] == "Koń"


@pytest.mark.parametrize(
    ("odd", "warnings"),
    [
        ("PHOTO;ENCODING=BASE64;JPEG:/9j/4AAQS\r\nAAQS\r\n", 0),
        ("X-ICON;ENCODING=b:/9j/4AAQ", 0),
        ("X-FOLDED:a\r\n b", 0),
        ("ADR:", 0),
        ("NOTE:One\r\nand two: three", 0),
        ("X-A;CHARSET=UTF-8;ENCODING=QUOTED-PRINTABLE:=C3=91=80", 1),
        ("X-A;CHARSET=zlib:a", 0),
        ('X-A;LABEL="never closed:a', 0),
        ("no property at all", 1),
        ("BDAY:soon", 1),
        ("BDAY:03/09/1984", 1),
        ("NAME:A card\r\nLABEL:1 Quay, Oslo\r\nID:7", 0),
    ],
)
def test_an_odd_property_costs_no_other(odd, warnings):
    [parsed] = read(card("N:Ravn;Ida", odd, "EMAIL:ida@example.org"))[1]
    assert (parsed.fields, parsed.id) == (IDA | {"emails": ["ida@example.org"]}, None)
    assert len(parsed.warnings) == warnings


def test_the_lines_of_a_card_may_all_have_a_group():
    assert records("home.begin:vcard\nhome.n:Ravn;Ida\nhome.end:vcard\n") == [IDA]


def test_backslashes_are_removed():
    [ida] = records(card(r"N:Ravn\;Holm;Ida", r"URL:https\://example.org", r"NOTE:a\\n\nb\, c\d", version="3.0"))
    assert (ida["last_name"], ida["custom"]) == ("Ravn;Holm", {"URL": "https://example.org", "Notes": "a\\n\nb, c\\d"})


def test_the_preferred_value_comes_first_in_each_version():
    [ida] = records(
        card(
            *("EMAIL:d@example.org", "EMAIL;PREF=10:c@example.org", "EMAIL;PREF=2:b@example.org"),
            *("EMAIL;PREF=1:a@example.org", "TEL:+4722123456", "TEL;CELL;PREF:+4791234567"),
            *("ADR;TYPE=work:;;;Oslo", 'ADR;TYPE="home,pref":;;;Bergen', "FN:a@example.org"),
        )
    )
    assert ida == {
        "emails": [f"{letter}@example.org" for letter in "abcd"],
        "phones": ["+4791234567", "+4722123456"],
        "address": {"city": "Bergen"},
        "custom": {"Address 2 - City": "Oslo"},
    }


def test_every_card_is_found_and_what_is_between_them_is_shown():
    manager = card("FN:Ann", "AGENT:", card("FN:Bo").strip(), "EMAIL:ann@example.org")
    layout, rows = read(f"My contacts\n{manager.strip()}{card('FN:Cy')}Sent from my phone\nBEGIN:VCARD\nFN:Di")
    assert [(each.fields, len(each.warnings)) for each in rows] == [
        ({"first_name": "Bo"}, 0),
        ({"first_name": "Ann", "emails": ["ann@example.org"]}, 0),
        ({"first_name": "Cy"}, 0),
        ({"first_name": "Di"}, 1),
    ]
    assert layout.skipped == ["line 1: My contacts", "line 15: Sent from my phone"]


@pytest.mark.parametrize(
    ("lines", "kind"),
    [
        (["KIND:org", "FN:Kelpie"], "organization"),
        (["N:;;;;", "FN:Kelpie", "ORG:Kelpie;"], "organization"),
        (["ORG:Kelpie", "TEL:+4722123456"], "organization"),
        (["N:Ravn;Ida", "FN:Ida Ravn", "ORG:Ida Ravn"], "contact"),
        (["ORG:Kelpie", "EMAIL:ida@example.org"], "contact"),
        (["KIND:individual", "FN:Kelpie", "ORG:Kelpie"], "contact"),
    ],
)
def test_a_card_that_names_only_a_company_is_an_organization(lines, kind):
    layout, [parsed] = read(card(*lines))
    assert (layout.kind, parsed.fields.get("name")) == (kind, "Kelpie" if kind == "organization" else None)


def test_a_file_of_only_groups_says_so():
    with pytest.raises(Unreadable, match=r"no card to import.*Book Club \(a group\)"):
        read(card("KIND:group", "FN:Book Club", version="4.0"))


@pytest.mark.parametrize("rows_in_a_batch", [1, 10])
def test_an_address_book_gives_people_and_organizations_and_no_groups(importer, monkeypatch, rows_in_a_batch):
    monkeypatch.setattr("onefold.imports.jobs.turn.BATCH_ROWS", rows_in_a_batch)
    book = card("N:Holm;Per", "ORG:Harbour Dental Clinic").encode() + sample("group-and-company")
    preview = importer.finish(importer.upload(book), "preview")
    assert (preview["layout"]["skipped"], preview["layout"]["company_cards"]) == (["line 6: Book Club (a group)"], 1)

    assert importer.run(book) == preview["counts"] == counts(created=3)

    [clinic], (per, ida) = importer.organizations(), importer.contacts()
    assert (clinic["name"], clinic["phones"]) == ("Harbour Dental Clinic", ["+14155552671"])
    assert (per["organizations"][0]["id"], ida["last_name"]) == (clinic["id"], "Ravn")
    assert importer.run(book) == counts(unchanged=3)


@pytest.mark.parametrize("kind", ["homefax", "WORKFAX", "work,fax"])
def test_a_fax_of_any_kind_is_no_phone(kind):
    assert records(card("N:Ravn;Ida", f"TEL;TYPE={kind}:+4722123456")) == [IDA | {"custom": {"Fax": "+4722123456"}}]
