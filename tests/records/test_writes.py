import pytest

from onefold.edges import Topic
from onefold.errors import Conflict
from onefold.records import writes
from onefold.records.kinds import CONTACT, ORGANIZATION
from tests.support.events import events
from tests.support.races import at_once

EVERY_FIELD = {
    "first_name": "Zoë",
    "last_name": "Lindqvist",
    "emails": ["zoe@example.com"],
    "phones": ["+47 22 12 34 56"],
    "job_title": "Buyer",
    "birth_date": "--03-09",
    "address": {"street": "Kaia 1", "city": "Oslo", "region": None, "postal_code": "0150", "country": "NO"},
    "tags": ["VIP"],
    "external_ids": [{"source": "crm", "id": "01234"}],
    "email_opt_out": True,
    "custom": {"z": 0, "big": 2**80 + 1, "float": 1e30, "nested": {"list": [None, False, 'a "quote" \\']}},
}


def test_a_contact_comes_back_as_it_was_written(api):
    fields = EVERY_FIELD | {"organizations": [{"id": api.organization(name="Fjordlys")["id"], "role": "Owner"}]}
    created = api.contact(**fields)
    assert {name: created[name] for name in fields} == fields
    assert api.get(f"/contacts/{created['id']}") == created
    assert list(api.get(f"/contacts/{created['id']}")["custom"]) == list(fields["custom"])


def test_a_change_commits_with_its_event_and_audit_entry_and_then_nudges(api, sql, runtime):
    created = api.contact(first_name="Ada")
    edited = api.patch(f"/contacts/{created['id']}", {"first_name": "Ada", "job_title": "Analyst"})
    api.delete(f"/contacts/{created['id']}")

    assert [(event["type"], event["data"]) for event in events(sql)] == [
        ("contact.created", created),
        ("contact.updated", edited | {"changed_fields": ["job_title"]}),
        ("contact.deleted", {"id": created["id"], "version": 3}),
    ]
    actions = [entry["action"] for entry in api.items("/audit", subject_id=created["id"])]
    assert actions == ["contact.deleted", "contact.updated", "contact.created"]
    assert len(sql("SELECT * FROM onefold.outbox")) == 3
    assert runtime.nudges.sent == [Topic.ROUTE] * 3


def test_a_rolled_back_change_leaves_no_event_and_no_nudge(transaction, sql, runtime):
    def write_and_fail():
        with transaction() as tx:
            writes.create(tx, CONTACT, [CONTACT.validate({"first_name": "Ada"})])
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        write_and_fail()
    assert (events(sql), sql("SELECT * FROM onefold.contacts"), runtime.nudges.sent) == ([], [], [])


def test_a_write_succeeds_when_its_nudge_fails(api, runtime):
    runtime.nudges.send = lambda topic: 1 / 0
    assert api.get(f"/contacts/{api.contact(first_name='Ada')['id']}")["first_name"] == "Ada"


def test_a_write_that_changes_nothing_makes_no_version_and_no_event(api, sql):
    created = api.contact(**EVERY_FIELD)
    assert api.patch(f"/contacts/{created['id']}", EVERY_FIELD) == created
    assert len(events(sql)) == 1


@pytest.mark.parametrize(("before", "after"), [(0, False), (1, True), (None, 0), ([0], [False])])
def test_values_that_python_calls_equal_are_a_change(api, before, after):
    id = api.contact(custom={"value": before})["id"]
    api.patch(f"/contacts/{id}", {"custom": {"value": after}})
    assert repr(api.get(f"/contacts/{id}")["custom"]["value"]) == repr(after)


def test_an_edit_at_an_old_version_is_refused(api):
    id = api.contact(first_name="Ada")["id"]
    api.patch(f"/contacts/{id}", {"first_name": "Augusta", "version": 1})
    assert api.patch(f"/contacts/{id}", {"first_name": "A", "version": 1}, expect=409)["code"] == "version_conflict"
    assert api.get(f"/contacts/{id}")["first_name"] == "Augusta"


def test_of_racing_edits_at_one_version_exactly_one_wins(api, transaction):
    id = api.contact(first_name="Ada")["id"]

    def edit(title):
        with transaction() as tx:
            return writes.edit(tx, CONTACT, [writes.Edit(id, {"job_title": title}, 1)])[0]

    results = at_once(*(lambda n=n: edit(f"Title {n}") for n in range(6)))
    (winner,) = (result for result in results if not isinstance(result, Conflict))
    assert api.get(f"/contacts/{id}")["job_title"] == winner["job_title"]


def test_a_batch_is_all_or_nothing(api):
    good = {"first_name": "Ada"}
    assert api.post("/contacts/batch", {"data": [good, {"emails": ["no"]}]}, expect=422)["errors"] == [
        {"field": "data.1.emails.0", "message": "is not a valid email address"}
    ]
    api.post("/contacts/batch", {"data": [good, {"organizations": [{"id": "org_none"}]}]}, expect=422)
    assert "1,000" in api.post("/contacts/batch", {"data": [good] * 1001}, expect=422)["detail"]
    too_large = {"custom": {"text": "x" * 140_000}}
    assert api.post("/contacts/batch", {"data": [good, too_large]}, expect=422)["errors"][0]["field"] == "data.1"
    assert api.items("/contacts") == []

    created = api.post("/contacts/batch", {"data": [{"first_name": str(n)} for n in range(1000)]}, expect=201)["data"]
    assert api.items("/contacts", limit=300) == created


def test_lists_lose_their_repeats(api):
    created = api.contact(
        emails=["Ada@Example.com", " ada@example.COM"],
        phones=["22 12 34 56", "+47 22123456", "+4722123456 ext. 2", "+47 22 12 34 56 x2", "+4722123456 ask for Ann"],
        tags=["VIP", "vip"],
        external_ids=[{"source": "SF", "id": "aB"}, {"source": "sf", "id": "aB"}, {"source": "sf", "id": "Ab"}],
    )
    assert created["emails"] == ["ada@example.com"]
    assert created["phones"] == ["22 12 34 56", "+4722123456 ext. 2", "+4722123456 ask for Ann"]
    assert created["tags"] == ["VIP"]
    assert [each["id"] for each in created["external_ids"]] == ["aB", "Ab"]


def nested(depth):
    return [nested(depth - 1)] if depth else 1


@pytest.mark.parametrize(
    ("fields", "field", "words"),
    [
        ({"first_name": "A\0"}, "first_name", "NUL"),
        ({"tags": ["ok", "\ud800"]}, "tags.1", "surrogate"),
        ({"custom": {"a": {"b": float("nan")}}}, "custom.a.b", "finite"),
        ({"custom": {"a\0": 1}}, "custom", "NUL"),
        ({"custom": {"a": nested(9)}}, "custom", "8 deep"),
        ({"custom": {"a": nested(400)}}, "custom", "deep"),
        ({"custom": {"a": "x" * 131_072}}, "contact", "128 KB"),
        ({"birth_date": "2023-02-29"}, "birth_date", "date"),
        ({"emails": ["ada@localhost"]}, "emails.0", "email"),
        ({"email_opt_out": "no"}, "email_opt_out", "true or false"),
        ({"frist_name": "Ada"}, "frist_name", "not a known field"),
    ],
)
def test_bad_input_is_refused_naming_its_field(api, fields, field, words):
    (error,) = api.post("/contacts", fields, expect=422)["errors"]
    assert error["field"] == field
    assert words in error["message"]


def test_input_at_the_limits_is_taken(api):
    assert api.contact(custom={"a": nested(8), "b": "x" * 125_000}, first_name="NaN \\u0000")["version"] == 1


def test_another_workspaces_organization_cannot_be_linked(api, stranger):
    theirs = stranger.organization(name="Theirs")["id"]
    api.post("/contacts", {"organizations": [{"id": theirs}]}, expect=422)
    api.post("/organizations", {"name": "Ours", "parent_id": theirs}, expect=422)


def test_an_organization_cannot_be_put_above_itself(api):
    top = api.organization(name="Top")["id"]
    bottom = api.organization(name="Bottom", parent_id=api.organization(name="Middle", parent_id=top)["id"])["id"]
    for parent in top, bottom:
        assert api.patch(f"/organizations/{top}", {"parent_id": parent}, expect=409)["code"] == "hierarchy_loop"


def test_racing_edits_cannot_make_a_loop_together(api, transaction):
    def put_below(id, parent_id):
        with transaction() as tx:
            return writes.edit(tx, ORGANIZATION, [writes.Edit(id, {"parent_id": parent_id})])

    for _ in range(10):
        one, other = (api.organization(name=name)["id"] for name in "AB")
        results = at_once(lambda a=one, b=other: put_below(a, b), lambda a=one, b=other: put_below(b, a))
        assert sorted(type(result).__name__ for result in results) == ["Conflict", "list"]
