"""Another workspace's admin, with real ids in every place that takes one, through the whole route table."""

import re
from functools import partial

import pytest

from onefold.api.routes import all_endpoints
from tests.support.samples import FIRM, PERSON, THINGS
from tests.support.trees import leaves

ID = re.compile(r"\b[a-z]+_[0-9a-z]{26,28}\b")
NOT_OURS = {("external_ids", "id"), ("external_id",)}  # Other systems' ids, which are only text here.
SEARCHES = {"q": "Halvorsen", "email": PERSON["emails"][0], "domain": FIRM["domains"][0]}

EMPTY_PAGES = ('{"data":[],"next_cursor":null}', '{"data":[],"next_cursor":null,"total":null}')


def id_fields(model):
    """The names that lead to each field that holds an id, such as ("groups", "survivor_id")."""
    document = model.model_json_schema()

    def below(schema, names):
        if "$ref" in schema:
            schema = document["$defs"][schema["$ref"].rpartition("/")[2]]
        for inner in [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
            yield from below(inner, names)
        for name, inner in schema.get("properties", {}).items():
            is_a_sources = name == "external_ids" or (name == "id" and "source" in schema["properties"])
            if re.fullmatch(r"id|\w+_ids?", name) and not is_a_sources:
                yield (*names, name)
            yield from below(inner, (*names, name))

    return {names for names in below(document, ()) if names[-2:] not in NOT_OURS}


def ids_in(tree):
    return {place: value for place, value in leaves(tree) if isinstance(value, str) and ID.fullmatch(value)}


def never_made(id):
    return f"{id[:-8]}00000000"


def answers(api, request_with, foreign_id):
    """The answer for the foreign id, and that for an id which nobody has, told as if it were the same id."""
    real, unknown = (request_with(id).send(api) for id in (foreign_id, never_made(foreign_id)))
    return (real.status, real.text), (unknown.status, unknown.text.replace(never_made(foreign_id), foreign_id))


def filled(workspace):
    """With one of everything."""
    assert all(getattr(workspace, thing) for thing in THINGS.values())
    return workspace


def test_the_sample_bodies_fill_every_field_that_takes_an_id(new_workspace):
    workspace = new_workspace()
    for endpoint in all_endpoints():
        if endpoint.types.get("body", bytes) is not bytes:
            places = ids_in(workspace.request(endpoint).body)
            given = {tuple(step for step in place if isinstance(step, str)) for place in places}
            assert id_fields(endpoint.types["body"]) <= given, endpoint.name


@pytest.mark.parametrize(("part", "statuses"), [("path", {404}), ("body", {404, 422})])
def test_a_foreign_id_is_answered_like_one_that_nobody_has(new_workspace, all_rows, part, statuses):
    owner, stranger = new_workspace(), new_workspace()
    requests = [(each, owner.request(each), stranger.request(each)) for each in all_endpoints()]
    for upload in stranger.api.items("/imports"):  # One under way has every erasure refused, whatever its id.
        stranger.api.request("POST", f"/v1/imports/{upload['id']}/cancel")
    before, wrong = all_rows(), {}
    for endpoint, theirs, own in requests:
        for place, foreign_id in ids_in(getattr(theirs, part)).items():
            # Among the stranger's own ids, and among more of the owner's, any of which may be refused first.
            for base, allowed in (own, statuses), (theirs, {404, 422}):
                real, unknown = answers(stranger.api, partial(base.with_value, (part, *place)), foreign_id)
                # A check of an unsaved record is a search, in which an unknown id just matches nothing.
                if real != unknown or (real[0] not in allowed and not endpoint.path.endswith("/check")):
                    wrong[endpoint.name, place] = real, unknown
    assert wrong == {}
    assert all_rows() == before


def test_a_foreign_id_in_a_query_finds_nothing(new_workspace):
    owner, stranger = filled(new_workspace()), filled(new_workspace())
    for endpoint in all_endpoints():
        for (name,) in id_fields(endpoint.types["query"]) if "query" in endpoint.types else ():
            request, foreign_id = stranger.request(endpoint), owner.id_for(name)
            real, unknown = answers(stranger.api, partial(request.with_value, ("query", name)), foreign_id)
            assert real == unknown, (endpoint.name, name)
            assert real[0] == 404 or real[1] in EMPTY_PAGES, (endpoint.name, name)


def test_no_answer_holds_anything_of_a_workspace_with_the_same_contents(new_workspace):
    owner, stranger = filled(new_workspace()), filled(new_workspace())

    def ids_shown_to(workspace):
        reads = [workspace.request(each) for each in all_endpoints() if each.method == "GET" or "/check" in each.path]
        searches = [
            request.with_value(("query", name), text)
            for request in reads
            for name, text in SEARCHES.items()
            if name in getattr(request.endpoint.types.get("query"), "model_fields", ())
        ]
        replies = [request.send(workspace.api) for request in (*reads, *searches)]
        assert [reply.text for reply in replies if reply.status != 200] == []
        return {id for reply in replies for id in ID.findall(reply.text)}

    theirs = ids_shown_to(owner)
    assert {owner.contact, owner.delivery, owner.merge, owner.upload} <= theirs
    assert theirs & ids_shown_to(stranger) == set()
