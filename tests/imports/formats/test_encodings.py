import pytest

from onefold.imports.formats import encodings
from onefold.imports.options import Unreadable
from tests.imports.support import SAMPLES, read, records

ANN = {"first_name": "Ann", "emails": ["ann@example.com"]}


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Вадим", "cp1251"),
        ("Seán", "mac_roman"),
        ("Zoë", "cp850"),
        ("Michał", "cp1250"),
        ("山田太郎", "shift_jis"),
    ],
)
def test_another_encoding_is_read_when_it_is_named(name, encoding):
    content = f"First Name,Email\n{name},ann@example.com\n".encode(encoding)
    assert records(content, encoding=encoding) == [ANN | {"first_name": name}]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("José,Núñez Hélène,Lefèvre Bjørn,Sæther João,Conceição Jürgen,Müller", "cp1252"),
        ("Ольга,Смирнова Иван,Петров", "cp1251"),
        ("Ольга,Смирнова Иван,Петров", "koi8-r"),
        ("Νίκος,Παππάς", "cp1253"),
        ("Paweł,Wałęsa Jiří,Dvořák", "cp1250"),
        ("Ayşe,Yıldız", "cp1254"),
        ("太郎,山田 花子,佐藤", "shift_jis"),
        ("Ann,Lee", "utf-16-le"),
        ("François,Lee", "utf-16-be"),
    ],
)
def test_the_encoding_is_detected(names, encoding):
    rows = names.split()
    content = "\n".join(["First Name,Last Name", *rows]).encode(encoding)
    assert [",".join(row.values()) for row in records(content)] == rows


@pytest.mark.parametrize(
    "name",
    ["José,Núñez", "Hélène,Lefèvre", "Bjørn,Sæther", "João,Conceição", "Niccolò,Müller", "Benoît,Lee", "Ann,£5 Shop"],
)
def test_western_names_need_no_encoding(name):
    [row] = records(f"First Name,Last Name\n{name}\n".encode("cp1252"))
    assert ",".join(row.values()) == name


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16-le", "utf-16-be"])
def test_a_few_western_names_are_read_among_many_english_ones(encoding):
    rows = ["Ann,Lee"] * 500 + ["José,Núñez", "Hélène,Lefèvre", "Bjørn,Sæther", "João,Conceição", "Jürgen,Müller"]
    content = "\n".join(["First Name,Last Name", *rows]).encode(encoding)
    assert [",".join(row.values()) for row in records(content)] == rows


@pytest.mark.parametrize("rows", [1, 500])
@pytest.mark.parametrize("company", ["Acme®", "Hunt™", "floor—ball", "“Bob’s”", "Fjord\xa0Lys"])
def test_western_signs_need_no_encoding(company, rows):
    assert read(("First Name,Company\n" + f"Ann,{company}\n" * rows).encode("cp1252"))[0].encoding == "Windows-1252"


def test_a_vcard_in_utf_16_needs_no_byte_order_mark():
    [card] = records((SAMPLES / "vcard-utf16be-no-bom.vcf").read_bytes())
    assert (card["first_name"], card["last_name"]) == ("Jürgen", "Käfer")


@pytest.mark.parametrize("text", ["Ann,+4722123456", "Ann,+AGE-", "Ann,~{x~}", "Ann,\x1b[0m"])
def test_plain_ascii_is_utf_8(text):
    assert read(f"First Name,Note\n{text}\n")[0].encoding == "UTF-8"


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_the_first_accent_may_be_far_down(encoding, monkeypatch):
    content = ("First Name\n" + "Ann\n" * 500 + "Zoë\n" * 500).encode(encoding)
    for size in range(100, 110, 4):
        monkeypatch.setattr(encodings, "_SAMPLE_BYTES", size)
        assert records(content)[-1] == {"first_name": "Zoë"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "cp932", "euc-jp"])
def test_the_sample_may_end_inside_a_character(encoding, monkeypatch):
    content = ("First Name,Last Name\n" + "太郎,山田\nさくら,佐藤\n" * 200).encode(encoding)
    for size in range(1000, 1030, 2):
        monkeypatch.setattr(encodings, "_SAMPLE_BYTES", size)
        assert records(content)[-1] == {"first_name": "さくら", "last_name": "佐藤"}


def test_padding_with_nul_is_no_other_encoding():
    assert records(b"First Name,Email\nAnn\0\0\0\0,ann@example.com\n") == [ANN]


def test_a_file_whose_encoding_changes_part_way_is_refused():
    with pytest.raises(Unreadable, match=r"not valid UTF-8 after line \d+"):
        read(("Name\nZoë\n" + "Ann Lee\n" * 40_000).encode() + "José\n".encode("cp1252"))


@pytest.mark.parametrize(("name", "encoding"), [("Ольга,Смирнова", "cp1251"), ("Paweł,Wałęsa", "cp1250")])
def test_english_rows_at_the_top_do_not_decide_for_the_rest(name, encoding):
    rows = ["Ann,Lee"] * 5000 + [name] * 100
    content = "\n".join(["First Name,Last Name", *rows]).encode(encoding)
    assert ",".join(records(content)[-1].values()) == name
