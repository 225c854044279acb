"""Merges in randomly made schemas, checked against a plain model of what a merge should do.

To try more of them, or one again: SEEDS=0:500 ./run test tests/sources/tables/test_random_schemas.py
"""

import json
import os
from collections import Counter

from onefold import checks
from tests.support.merges import execute, submit
from tests.support.random_schemas import Schema, quoted
from tests.support.tables import adopt, plan_rows

SEEDS = range(*map(int, os.environ.get("SEEDS", "0:40").split(":")))


def test_a_merge_does_exactly_what_its_plan_shows_or_nothing(api, sql, runtime):
    sql("""CREATE SEQUENCE fails MINVALUE 0;
           CREATE FUNCTION fail_at_commit() RETURNS trigger LANGUAGE plpgsql AS $$
           BEGIN IF (SELECT last_value = 1 FROM fails) THEN RAISE 'No'; END IF; RETURN NULL; END $$;
           CREATE CONSTRAINT TRIGGER fail AFTER INSERT ON onefold.aliases INITIALLY DEFERRED
           FOR EACH ROW EXECUTE FUNCTION fail_at_commit()""")
    endings = Counter()
    for seed in SEEDS:
        try:
            endings[Example(api, sql, Schema(seed)).run()] += 1
        except Exception as error:
            error.add_note(f"The seed is {seed}.")
            raise
    assert endings["succeeded"] >= len(SEEDS) // 2, endings
    assert checks.run(runtime) == []


class Example:
    def __init__(self, api, sql, schema):
        self.api, self.sql, self.schema, self.customers = api, sql, schema, schema.customers
        sql(";\n".join(schema.statements))
        self.adoption = adopt(api, self.customers.name, **schema.options)
        for statement in schema.registrations:
            sql(statement)
        self.keys = schema.random.sample(schema.keys, schema.pick([2, 2, 3]))
        fixed = schema.key, schema.tenant, schema.mark, schema.generated
        self.merged_columns = [column for column in self.customers.types if column not in fixed]
        self.choices = {column: schema.pick(self.keys) for column in self.merged_columns if schema.chance(0.3)}
        self.before = self.read_all()
        self.old = {row[schema.key]: row for row in self.before[self.customers.name]}

    def run(self):
        schema = self.schema
        is_sabotaged = schema.chance(0.1)
        self.sql("SELECT setval('fails', %s)", int(is_sabotaged))
        choices = {field_of(column): key for column, key in self.choices.items()}
        self.plan = plan_rows(self.api, *self.keys, kind=schema.kind, choices=choices)
        preview = exact(self.api.request("GET", f"/v1/merge-plans/{self.plan['id']}").text)["result"]
        if self.plan["blockers"]:
            self.check_blockers()
            submit(self.api, self.plan, expect=409)
            ending = "blocked"
        else:
            self.merge = execute(self.api, self.plan)
            ending, failure = self.merge["status"], self.merge["failure"]
            assert (failure and failure["step"]) == ("record" if is_sabotaged else None), failure
        self.after = self.read_all()
        if ending != "succeeded":
            assert self.after == self.before
            return ending

        self.new = {row[schema.key]: row for row in self.after[self.customers.name]}
        self.check_survivor(preview)
        self.check_other_customers()
        for table in schema.children:
            self.check_related_rows(table)
        return ending

    def read_all(self):
        return {table.name: self.read(table, table.name) for table in (self.customers, *self.schema.children)}

    def read(self, table, rows):
        texts = (f"CASE WHEN num_nulls(x.{quoted(c)}) = 0 THEN format('%s', x.{quoted(c)}) END" for c in table.types)
        found = self.sql(f"SELECT ARRAY[{', '.join(texts)}] AS texts FROM {rows} x ORDER BY 1")
        return [dict(zip(table.types, row["texts"], strict=True)) for row in found]

    # The model

    def parent(self, row, link):
        """The key of the customer that the row pointed at before the merge."""
        values = [row[column] for column in link.columns]
        if None in values or (link.when and row[link.when] != "Customer"):
            return None
        return next(key for key, each in self.old.items() if [each[target] for target in link.targets] == values)

    def moved(self, table, row):
        changed = dict(row)
        for link in table.links:
            if self.parent(row, link) in self.keys:
                changed |= {c: self.new[self.keys[0]][t] for c, t in zip(link.columns, link.targets, strict=True)}
        return changed

    def donor(self, column):
        """A choice, else the survivor, else the newest of the others: the first that has a value."""
        survivor, *absorbed = self.keys
        in_order = survivor, *sorted(absorbed, key=lambda key: (len(key), key), reverse=True)
        return self.choices.get(column) or next((key for key in in_order if self.has_value(key, column)), survivor)

    def has_value(self, key, column):
        type, text = self.customers.types[column].removesuffix(" NOT NULL"), self.old[key][column]
        if self.is_inner_link(key, column):
            return False
        blanks = ["{}"] if type.endswith("[]") else ["{}", "[]", '""', "null"] if "json" in type else [""]
        return text not in (None, *blanks)

    def is_inner_link(self, key, column):
        """A link between two participants means nothing once they are one."""
        parents = [self.parent(self.old[key], link) for link in self.customers.links if column in link.columns]
        return any(parent in self.keys and not parent == key == self.keys[0] for parent in parents)

    # The checks

    def check_blockers(self):
        """Each must have a cause in the schema."""
        schema = self.schema
        tables = {self.sql("SELECT onefold.table_name(%s::regclass) AS n", t.name)[0]["n"]: t for t in schema.children}
        for blocker in self.plan["blockers"]:
            table = tables.get(blocker["table"], self.customers)
            match blocker["code"]:
                case "hierarchy_loop":
                    assert table.links, blocker
                case "unique_collision" if table is self.customers:
                    assert schema.mark, blocker
                    assert self.donor(schema.unique) != self.keys[0], blocker
                case "unique_collision":
                    assert not table.has_policy, blocker
                case _:
                    assert any(link.when or schema.unique in link.targets for link in table.links), blocker

    def check_survivor(self, preview):
        key, table = self.keys[0], self.customers
        survivor = self.new[key]
        for column in self.merged_columns:
            donor = self.donor(column)
            if not self.is_inner_link(donor, column):
                assert survivor[column] == self.moved(table, self.old[donor])[column], (column, table.types[column])
            elif "NOT NULL" in table.types[column]:
                assert survivor[column] == self.moved(table, self.old[donor])[column]
            else:
                assert survivor[column] is None
        rows = self.sql(
            f"SELECT to_json(x.*)::text AS json, x.{quoted(self.schema.key)}::text AS key FROM {table.name} x"
        )
        stored = next(exact(row["json"]) for row in rows if row["key"] == key)
        shown = [column for column in self.merged_columns if column in self.adoption.visible]
        for column in shown:
            is_withheld = self.schema.unique in self.adoption.hidden and stored[column] == stored[self.schema.unique]
            expected = [stored[column], None] if is_withheld else [stored[column]]  # A link to its own hidden value.
            assert preview[field_of(column)] in expected, (column, table.types[column])
        assert preview.keys().isdisjoint(map(field_of, self.adoption.hidden))
        winners = {each["field"]: each["winner_id"] for each in self.plan["hidden_conflicts"]}
        for column in set(self.merged_columns).difference(shown):
            if self.old[self.donor(column)][column] != self.old[key][column] and self.has_value(
                self.donor(column), column
            ):
                assert winners[field_of(column)] == self.donor(column)

    def check_other_customers(self):
        for key, row in self.old.items():
            if key not in self.keys:
                assert self.new[key] == self.moved(self.customers, row)
            elif key != self.keys[0]:
                assert self.new[key][self.schema.mark] not in (None, "f") if self.schema.mark else key not in self.new

    def check_related_rows(self, table):
        """Each is still there and points at the survivor, or is among those that the plan said it would drop."""
        name = self.sql("SELECT onefold.table_name(%s::regclass) AS name", table.name)[0]["name"]
        kept = "SELECT contents FROM onefold.dropped_rows WHERE merge_id = %s AND table_name = %s"
        dropped = [row["contents"] for row in self.sql(kept, self.merge["id"], name)]
        before, after = self.before[table.name], self.after[table.name]
        assert bag(self.moved(table, row) for row in before) == bag(after) + bag(self.moved(table, r) for r in dropped)

        def is_absorbed(row):
            return any(self.parent(row, link) in self.keys[1:] for link in table.links)

        move = next((each for each in self.plan["moves"] if each["table"] == name), {"moved": 0, "collapsed": 0})
        assert move["moved"] == sum(map(is_absorbed, before)) - sum(map(is_absorbed, dropped))
        assert move["collapsed"] == len(dropped)
        for row in () if table.has_policy else dropped:
            assert bag([self.moved(table, row)], table.serial) <= bag(after, table.serial)


def field_of(column):
    return f"{column}_" if column in ("id", "id_", "version") else column


def exact(text):
    """Keeps each number as it is written. A plan cannot show the character zero."""
    return json.loads(text.replace("u0000", "ufffd"), parse_float=lambda digits: ("number", digits))


def bag(rows, without=None):
    return Counter(frozenset(item for item in row.items() if item[0] != without) for row in rows)
