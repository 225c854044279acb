import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onefold.errors import Invalid
from onefold.event_types.catalog import EventType
from onefold.integrations.filters.parser import read_filter
from onefold.jsontext import from_json, to_json
from onefold.records.event_catalog import schema_of

T, F, U = True, False, None
NOT = {T: F, F: T, U: U}
AND = {(T, T): T, (T, U): U, (T, F): F, (U, T): U, (U, U): U, (U, F): F, (F, T): F, (F, U): F, (F, F): F}
OR = {(T, T): T, (T, U): T, (T, F): T, (U, T): T, (U, U): U, (U, F): U, (F, T): T, (F, U): U, (F, F): F}

DATA = {
    "first_name": "Ada",
    "last_name": None,
    "address": None,
    "emails": [],
    "tags": ["vip", "eu"],
    "email_opt_out": True,
    "updated_at": "2027-03-01T10:00:00Z",
    "external_ids": [{"source": "hubspot", "id": "1"}],
    "organizations": [{"id": "org_1", "role": None}],
    "custom": {"score": 7, "zero": 0, "big": 2**70},
    "changed_fields": ["tags"],
}


def type_called(name):
    return EventType(kind="contact", type=name, description="", data_schema=schema_of(name))


def verdict(filter, timestamp="2027-03-01T10:00:00Z"):
    """Of the filter as a stored one, which is not checked against its type."""
    return read_filter(from_json(to_json(filter)))({"timestamp": timestamp, "data": DATA})


def truth(*arguments):
    return verdict(*arguments).truth


def check(filter):
    read_filter(from_json(to_json(filter)), type_called("contact.updated"))


def where(field, op, value=None):
    return {"field": field, "op": op, "value": value}


def joined(word, table):
    def join(parts):
        (_, expected), *rest = parts
        for _, each in rest:
            expected = table[expected, each]
        return {word: [filter for filter, _ in parts]}, expected

    return join


LEAVES = [
    (where("first_name", "eq", "Ada"), T),
    (where("first_name", "eq", "Bo"), F),
    (where("last_name", "ne", "x"), U),
]


def formulas(depth):
    if not depth:
        return st.sampled_from(LEAVES)
    inner = formulas(depth - 1)
    lists = st.lists(inner, min_size=1, max_size=3)
    negated = inner.map(lambda part: ({"not": part[0]}, NOT[part[1]]))
    return st.one_of(formulas(0), negated, lists.map(joined("all", AND)), lists.map(joined("any", OR)))


@settings(max_examples=300)
@given(formulas(4))
def test_any_formula_follows_kleenes_tables(formula):
    filter, expected = formula
    assert truth(filter) is expected
    assert (verdict(filter).reason or "was true").endswith({T: "was true", F: "was false", U: "was unknown"}[expected])


@pytest.mark.parametrize(
    ("field", "op", "value", "expected"),
    [
        ("first_name", "eq", "ada", F),
        ("first_name", "ne", "Bo", T),
        ("first_name", "starts_with", "A", T),
        ("first_name", "ends_with", "A", F),
        ("first_name", "contains", "d", T),
        ("first_name", "in", ["Bo", "Ada"], T),
        ("first_name", "in", ["Bo"], F),
        ("custom.score", "eq", 7.0, T),
        ("custom.score", "gt", 7, F),
        ("custom.score", "gte", 7, T),
        ("custom.score", "lt", 7.5, T),
        ("custom.score", "lte", 6, F),
        ("custom.big", "eq", 2**70 + 1, F),
        ("tags", "contains", "vip", T),
        ("tags", "contains", "v", F),
        ("emails", "contains", "a@example.com", F),
        ("external_ids.source", "contains", "hubspot", T),
        ("updated_at", "gt", "2027-03-01T10:30:00+01:00", T),
        # Wrongly typed.
        ("custom.score", "eq", "7", U),
        ("custom.score", "ne", "7", U),
        ("custom.score", "in", ["7"], U),
        ("custom.score", "starts_with", "7", U),
        ("custom.zero", "eq", False, U),
        ("email_opt_out", "eq", 1, U),
        ("email_opt_out", "gt", 0, U),
        ("first_name", "gt", "2027-03-01T10:30:00Z", U),
        ("tags", "eq", "vip", U),
        ("tags", "contains", 1, U),
        # Never unknown.
        ("custom.zero", "exists", None, T),
        ("last_name", "exists", None, F),
        ("last_name", "exists", False, T),
        ("address.country", "exists", True, F),
        ("emails", "exists", None, F),
        ("organizations.id", "exists", None, T),
        ("organizations.role", "exists", None, F),
    ],
)
def test_comparisons(field, op, value, expected):
    assert truth(where(field, op, value)) is expected
    if expected is not U:
        check(where(field, op, value))


@pytest.mark.parametrize("op", ["eq", "ne", "gt", "gte", "lt", "lte", "in", "contains", "starts_with", "ends_with"])
def test_a_missing_or_null_value_is_unknown_also_under_not(op):
    for field in "last_name", "address.country", "custom.missing", "custom.score.deeper", "organizations.role":
        condition = where(field, op, ["x"] if op == "in" else "x")
        assert (truth(condition), truth({"not": condition})) == (U, U)


def test_changed_is_never_unknown():
    assert [truth({"changed": field}) for field in ("tags", "last_name")] == [T, F]


OFFICE = {"days": ["mon", "fri"], "from": "09:00", "to": "17:00", "zone": "Europe/Oslo"}
NIGHT = {"days": ["fri"], "from": "22:00", "to": "06:00", "zone": "UTC"}


@pytest.mark.parametrize(
    ("hours", "timestamp", "expected"),
    [
        (OFFICE, "2027-03-26T07:59:59Z", F),
        (OFFICE, "2027-03-26T08:00:00Z", T),
        (OFFICE, "2027-03-26T15:59:59Z", T),
        (OFFICE, "2027-03-26T16:00:00Z", F),
        (OFFICE, "2027-03-27T12:00:00Z", F),
        # The Monday after the clocks went forward.
        (OFFICE, "2027-03-29T07:00:00Z", T),
        (OFFICE, "2027-03-29T15:00:00Z", F),
        (NIGHT, "2027-03-26T23:00:00Z", T),
        (NIGHT, "2027-03-27T05:59:00Z", T),
        (NIGHT, "2027-03-27T23:00:00Z", F),
        (NIGHT, "2027-03-26T05:00:00Z", F),
        (OFFICE | {"zone": "Pacific/Auckland"}, "2027-03-28T21:00:00Z", T),
        ({"days": ["fri"], "zone": "UTC"}, "2027-03-26T23:59:59Z", T),
        (OFFICE | {"field": "updated_at"}, "2027-03-27T12:00:00Z", T),
        (OFFICE | {"field": "first_name"}, "2027-03-26T12:00:00Z", U),
        (OFFICE | {"field": "custom.missing"}, "2027-03-26T12:00:00Z", U),
        (OFFICE, "2027-03-26T12:00:00", U),
        (OFFICE, "9999-12-31T23:59:59Z", U),
    ],
)
def test_business_hours(hours, timestamp, expected):
    assert truth({"during": hours}, timestamp) is expected


def nested(depth):
    return {"not": nested(depth - 1)} if depth > 1 else {"changed": "tags"}


@pytest.mark.parametrize(
    ("filter", "field", "words"),
    [
        ({}, "filter", "one of all"),
        ({"all": [], "any": []}, "filter", "one of all"),
        ({"any": []}, "filter.any", "one or more"),
        ({"all": [{"changed": "tags"}, "x"]}, "filter.all.1", "must be an object"),
        (where("emial", "eq", "x"), "filter.field", "no field 'emial'"),
        (where("address.planet", "eq", "x"), "filter.field", "no field"),
        (where("workspace_id", "eq", "x"), "filter.field", "no field"),
        (where("custom.", "eq", "x"), "filter.field", "no field"),
        (where(7, "eq", "x"), "filter.field", "name of a field"),
        (where("tags", "like", "x"), "filter.op", "'like'"),
        (where("tags", ["eq"], "x"), "filter.op", "not one of"),
        (where("tags", "eq"), "filter.value", "use exists"),
        (where("tags", "in", "x"), "filter.value", "list"),
        (where("tags", "in", [["x"]]), "filter.value", "text"),
        (where("tags", "gt", True), "filter.value", "number"),
        (where("tags", "exists", "yes"), "filter.value", "true"),
        (where("tags", "eq", "x" * 1001), "filter.value", "limit"),
        ({"changed": "address.city"}, "filter.changed", "'address'"),
        ({"during": "always"}, "filter.during", "object with zone"),
        ({"during": OFFICE | {"zone": "../etc"}}, "filter.during.zone", "not a time zone"),
        ({"during": OFFICE | {"from": "9"}}, "filter.during.from", "such as 09:00"),
        ({"during": OFFICE | {"from": "24:00"}}, "filter.during.from", "such as 09:00"),
        ({"during": OFFICE | {"to": "24:01"}}, "filter.during.to", "such as 09:00"),
        ({"during": OFFICE | {"to": "09:00"}}, "filter.during", "same time"),
        ({"during": OFFICE | {"days": ["monday"]}}, "filter.during.days.0", "'mon'"),
        ({"during": OFFICE | {"field": "when"}}, "filter.during.field", "no field"),
        # Never true for the field's type.
        (where("tags", "eq", "vip"), "filter.op", "'tags' is a list.*use contains"),
        (where("external_ids.source", "in", ["crm"]), "filter.op", "is a list"),
        (where("address", "ne", "x"), "filter.op", "an object"),
        (where("custom", "contains", "x"), "filter.op", "an object"),
        (where("version", "starts_with", "1"), "filter.op", "a whole number"),
        (where("email_opt_out", "gt", 0), "filter.op", "true or false"),
        (where("email_opt_out", "eq", "true"), "filter.value", "true or false"),
        (where("version", "eq", True), "filter.value", "a whole number"),
        (where("address.postal_code", "in", [150, 151]), "filter.value", "is text"),
        (where("updated_at", "gt", 1800000000), "filter.value", "is text"),
        (where("tags", "contains", 1), "filter.value", "each text"),
        (where("organizations", "contains", "org_1"), "filter.value", "each an object"),
        ({"any": [nested(1), {"not": where("emails", "eq", "x")}]}, "filter.any.1.not.op", "never be true"),
        ({"during": OFFICE | {"field": "tags"}}, "filter.during.field", "needs a time"),
        ({"during": OFFICE | {"field": "version"}}, "filter.during.field", "needs a time"),
        ({"changed": "version"}, "filter.changed", "never among"),
        ({"changed": "updated_at"}, "filter.changed", "never among"),
        (nested(9), "filter" + ".not" * 8, "limit of 8"),
        ({"all": [nested(1)] * 101}, "filter", "limit of 100"),
    ],
)
def test_a_refusal_names_the_offending_condition(filter, field, words):
    with pytest.raises(Invalid, match=words) as refused:
        check(filter)
    assert refused.value.errors[0]["field"] == field


def test_a_condition_that_may_be_true_is_taken():
    times = [{"during": OFFICE | {"field": field}} for field in ("updated_at", "custom.seen", "job_title")]
    others = [where("first_name", "in", [7, "7"]), where("custom.a.b", "contains", 1), where("version", "lt", 1.5)]
    check({"all": [*times, *others, where("email_opt_out", "ne", True)]})


YES, NO, UNKNOWN = (filter for filter, _ in LEAVES)


@pytest.mark.parametrize(
    ("filter", "reason"),
    [
        ({"all": [YES, UNKNOWN, NO, NO]}, "filter.all.2 (first_name eq) was false"),
        ({"all": [YES, UNKNOWN, UNKNOWN, YES]}, "filter.all.1 (last_name ne) was unknown"),
        ({"any": [NO, {"not": UNKNOWN}, UNKNOWN]}, "filter.any.1.not (last_name ne) was unknown"),
        ({"all": [{"any": [NO, NO]}]}, "filter.all.0 (any of 2) was false"),
        ({"not": YES}, "filter (not first_name eq) was false"),
        ({"changed": "emails"}, "filter (changed emails) was false"),
        ({"during": NIGHT}, "filter (timestamp during) was false"),
        (where("tags", "exists", False), "filter (not tags exists) was false"),
    ],
)
def test_the_reason_names_the_condition_that_decided_and_no_value(filter, reason):
    assert verdict(filter).reason == reason


def test_a_filter_at_the_limits_is_taken():
    assert (truth(nested(8)), truth({"all": [nested(1)] * 100})) == (F, T)


@pytest.mark.parametrize(
    ("filter", "event_type"),
    [(where("tags", "contains", "vip"), "contact.deleted"), ({"changed": "tags"}, "contact.created")],
)
def test_a_filter_that_would_swallow_every_event_of_its_type_is_refused(filter, event_type):
    with pytest.raises(Invalid, match=event_type):
        read_filter(filter, type_called(event_type))


@pytest.mark.parametrize("wanted", ["US", "us", "United States"])
def test_a_country_is_one_country_however_the_record_or_the_filter_spells_it(wanted):
    def truths(country):
        event = {"data": {"address": {"country": country}}}
        tests = [("eq", wanted), ("ne", wanted), ("in", ["SE", wanted])]
        return [read_filter({"field": "address.country", "op": op, "value": value})(event).truth for op, value in tests]

    for same in "us", "US", "U.S.A.", "United States", "the united states of america", "États-Unis", "США", "美国":
        assert truths(same) == [T, F, T], same
    for other in "UM", "Norway", "Atlantis", "":
        assert truths(other) == [F, T, F], other
    assert truths(None) == truths(1) == [U, U, U]


def test_a_region_is_not_read_as_a_country():
    in_georgia = read_filter({"field": "address.region", "op": "eq", "value": "GE"})
    assert in_georgia({"data": {"address": {"region": "Georgia"}}}).truth is F


LISTED = {
    "status": {"type": "string", "enum": ["payment_failed", "paid"]},
    "country": {"enum": ["US", "NO", None]},
    "level": {"type": "integer", "enum": [1, 5]},
    "kind": {"const": "invoice"},
    "flags": {"type": "array", "items": {"enum": ["late"]}},
    "count": {"type": "integer"},
}


@pytest.mark.parametrize(
    ("field", "op", "possible", "impossible"),
    [
        ("status", "eq", "paid", "payed"),
        ("status", "in", ["open", "paid"], ["open"]),
        ("status", "starts_with", "payment_", "refund_"),
        ("status", "contains", "fail", "open"),
        ("country", "eq", "United States", "SE"),
        ("level", "gt", 2, 5),
        ("level", "ne", 0, "0"),
        ("kind", "eq", "invoice", "order"),
        ("kind", "ne", "order", "invoice"),
        ("flags", "contains", "late", "lat"),
        ("count", "eq", 2.0, 1.5),
    ],
)
def test_a_condition_is_refused_only_if_no_value_of_its_field_makes_it_true(field, op, possible, impossible):
    own = EventType(type="invoice.paid", description="", kind=None, data_schema={"properties": LISTED})
    read_filter(from_json(to_json(where(field, op, possible))), own)
    with pytest.raises(Invalid, match="never be true"):
        read_filter(from_json(to_json(where(field, op, impossible))), own)
