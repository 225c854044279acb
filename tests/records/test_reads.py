import pytest

from onefold.records import reads
from tests.support.merges import merge


def names(records):
    return [record.get("first_name") or record.get("name") for record in records]


@pytest.fixture
def people(api):
    api.contact(first_name="Zoë", last_name="O'Dwyer", emails=["zo@fjordlys.example.com"], phones=["+47 22 12 34 56"])
    api.contact(first_name="Иван", last_name="Smith, Jr", emails=["shared@example.org"])
    api.contact(first_name="Ada", last_name="Smithson", emails=["shared@example.org"])


@pytest.mark.usefixtures("people")
@pytest.mark.parametrize(
    ("q", "expected"),
    [
        ("ZOE odwyer", ["Zoë"]),
        ("o'dw", ["Zoë"]),
        ("dwyer", ["Zoë"]),
        ("O’Dwyer", ["Zoë"]),
        ("иван", ["Иван"]),
        ("smith", ["Иван", "Ada"]),
        ("Smith, Jr", ["Иван"]),
        ("fjordlys", ["Zoë"]),
        ("zo@fjordlys.example.com", ["Zoë"]),
        ("+47 2212", ["Zoë"]),
        ("22 12 34 56", ["Zoë"]),
        ("%", []),
        ("a:* | !b & (", []),
        ("", ["Zoë", "Иван", "Ada"]),
    ],
)
def test_search_finds_the_start_of_words_however_they_are_typed(api, q, expected):
    assert names(api.items("/contacts", q=q)) == expected


@pytest.mark.usefixtures("people")
def test_search_gives_the_same_when_a_word_is_common(api, stranger, monkeypatch):
    stranger.contact(first_name="Theirs", last_name="Smith")
    monkeypatch.setattr(reads, "FEW_MATCHES", 1)
    assert names(api.items("/contacts", q="smith", limit=1)) == ["Иван", "Ada"]


@pytest.mark.usefixtures("people")
def test_an_email_finds_all_who_share_it_and_follows_edits(api, stranger):
    first, second = api.items("/contacts", email="Shared@Example.org")
    api.patch(f"/contacts/{first['id']}", {"emails": ["new@example.org"]})
    assert api.items("/contacts", email="shared@example.org") == [second]
    assert names(api.items("/contacts", email="new@example.org")) == ["Иван"]
    assert stranger.items("/contacts", email="shared@example.org") == stranger.items("/contacts", q="ada") == []


def test_records_are_listed_by_external_id_domain_parent_and_organization(api):
    parent = api.organization(name="Parent", domains=["https://www.Parent.example/about"])
    api.organization(name="Child", parent_id=parent["id"], external_ids=[{"source": "crm", "id": "7"}])
    api.contact(first_name="Member", organizations=[{"id": parent["id"]}])
    api.contact(first_name="Other")

    assert names(api.items("/organizations", domain="parent.example")) == ["Parent"]
    assert names(api.items("/organizations", parent_id=parent["id"])) == ["Child"]
    assert names(api.items("/organizations", source="CRM", external_id="7")) == ["Child"]
    assert names(api.items("/contacts", organization_id=parent["id"])) == ["Member"]
    assert api.get("/contacts", external_id="7", expect=422)["errors"][0]["field"] == "source"


def test_a_page_of_large_records_is_cut_to_fit_a_reply_and_none_is_skipped(api):
    created = api.post("/contacts/batch", {"data": [{"custom": {"text": "x" * 100_000}}] * 29})["data"]
    assert len(api.get("/contacts")["data"]) == 24
    assert api.items("/contacts") == created


PHONES = {
    "London": "+442079460958",
    "Desk": "+442079460111 ext. 12",
    "Rome": "+390669821234",
    "Boston": "(617) 555-0123",
    "AsTyped": "+44 (0)161 496 0000",
    "Long": "1-212-555-0199",
    "Berlin": "030 1234567 Durchwahl 5",
    "Moscow": "+7 495 123-45-67 доб. 12",
    "Labelled": "+1 415 555 0100 (work)",
    "Lettered": "1-800-FLOWERS",
}
TYPED = {
    "London": ["+44 (0)20 7946 0958", "020 7946 0958", "0044 20 7946 0958", "011 44 20 7946 0958", "+44 (0)20 7946 09"],
    "Desk": ["+442079460111 ext. 12", "020 7946 0111 x12", "+442079460111 ex", "020 7946 0111 (ext. 12)"],
    "Rome": ["06 6982 1234", "+39 06 6982 1234", "06 698"],
    "Boston": [
        "+1 617 555 0123",
        "617\u2013555\u20130123",
        "\u202a+1\u00a0617\u2011555\u20110123\u202c",
        "tel:+16175550123",
    ],
    "AsTyped": ["+441614960000", "0161 496 0000"],
    "Long": ["212 555 0199", "212 555 0199,,12"],
    **{name: [PHONES[name]] for name in ("Berlin", "Moscow", "Labelled", "Lettered")},
}


def test_a_phone_number_is_found_however_it_was_stored_and_is_typed(api):
    api.patch("/workspace", {"default_country": "US"})
    api.post("/contacts/batch", {"data": [{"first_name": name, "phones": [phone]} for name, phone in PHONES.items()]})
    for name, spellings in TYPED.items():
        for q in spellings:
            assert names(api.items("/contacts", q=q)) == [name], q


def test_a_name_without_spaces_and_a_copied_link_find_their_contact(api):
    api.contact(first_name="太郎", last_name="山田", emails=["taro@example.org"])
    api.contact(first_name="민준", last_name="김")
    api.contact(first_name="花子", last_name="山田")
    for q, name in ("山田太郎", "太郎"), ("김민준", "민준"), ("mailto:taro@example.org", "太郎"):
        assert names(api.items("/contacts", q=q)) == [name], q


def test_a_record_is_found_by_the_ids_that_it_shows(api, stranger):
    ids = [{"source": "HubSpot", "id": "101"}, {"source": "sf", "id": "003A0000006Vm9rIAC"}]
    ann, twin = api.contact(first_name="Ann"), api.contact(first_name="Twin")
    api.patch(f"/contacts/{ann['id']}", {"external_ids": ids})
    merge(api, ann, twin)
    for q in "101", "hubspot:101", "HubSpot 101", "003A0000006Vm9r", ann["id"], ann["id"][:-3], twin["id"]:
        assert names(api.items("/contacts", q=q)) == ["Ann"], q
        assert stranger.items("/contacts", q=q) == api.items("/organizations", q=q) == []
    assert api.items("/contacts", q="10") == api.items("/contacts", q="sf:101") == []


@pytest.mark.parametrize("few", [1, 5000])
def test_a_list_is_sorted_across_its_pages_and_counted(api, clock, monkeypatch, few):
    monkeypatch.setattr(reads, "FEW_MATCHES", few)
    given = ["zed", "Émile", "Eva", "😀" * 40, "Eva", "adam"]
    made = [api.contact(first_name=name, last_name="Lee") for name in given]
    clock.advance(seconds=5)
    api.patch(f"/contacts/{made[1]['id']}", {"job_title": "Cook"})
    for sort, order in {
        "created": [0, 1, 2, 3, 4, 5],
        "name": [5, 1, 2, 4, 0, 3],
        "updated": [0, 2, 3, 4, 5, 1],
    }.items():
        ids = [made[position]["id"] for position in order]
        assert [each["id"] for each in api.items("/contacts", sort=sort, limit=1)] == ids
        assert [each["id"] for each in api.items("/contacts", sort=f"-{sort}", limit=4, q="lee")] == ids[::-1]
    assert [api.get("/contacts", total="true", limit=1, q=q)["total"] for q in ("", "eva", "kim", "contact_0")] == [
        6,
        2,
        0,
        6,
    ]
    for cursor in made[0]["id"], f"{made[0]['id']}.x", f"{made[0]['id']}.eHh4":
        api.get("/contacts", sort="updated", cursor=cursor, expect=422)
