"""Makes a random application's schema from a seed: a table of customers, the tables that point at it, and their rows.

Every value is held as the text that Postgres writes for it, or None for a null.
"""

import random
from dataclasses import dataclass, field
from uuid import UUID

ROWS = 6

NAMES = [
    *("id", "version", "name", "tags", "custom", "t", "r", "v", "n", "emails", "address", "location", "value", "key"),
    *("select", "order", "user", "survivor", "merged", "one", "other", "visible", "now", "ids", "custom.x", "id_"),
    *(
        'say "hi"',
        "it's",
        "two words",
        "100%",
        "%(ids)s",
        "%s",
        "{0}",
        "Größe",
        "a.b",
        "back\\slash",
        "$$",
        "CamelCase",
    ),
]

KEYS = {
    "int": [-3, 0, 2, 9, 10, 2**31 - 1],
    "bigint": [1, 9, 10, 2**53 + 1, 2**53 + 2, 2**63 - 1],
    "uuid": [UUID(int=n * 7**44) for n in range(ROWS)],
    "text": ["a b", "q\"uo'te", "100%s", "x/y:z", "{NULL,\\}", "Ærø"],
    "varchar(8)": ["1", "01", "A", "a", "NULL", " a"],
}

VALUES = {
    "text": ["", "plain", "100% 'odd' \\ \"text\"\n", "long " * 20, "long " * 20 + "!"],
    "varchar(5)": ["", "abc", "abc "],
    "char(4)": ["", "ab", "abcd"],
    "int": ["0", "-7"],
    "boolean": ["true", "false"],
    "numeric": ["1.0", "1.00", "0.10000000000000000001", "123456789012345678901234567890", "NaN"],
    "numeric(8, 2)": ["1", "2.5"],
    "float8": ["0.30000000000000004", "0.3", "1e-310", "-0", "0", "Infinity", "NaN"],
    "real": ["0.1", "16777216"],
    "money": ["1.05", "-2"],
    "date": ["2020-02-29", "0044-03-15 BC", "infinity"],
    "timestamp": ["2020-01-01 00:00:00.000001", "-infinity"],
    "timestamptz": ["2020-01-01 00:00:00.123456+05:45", "1890-01-01 12:00+00"],
    "timetz": ["12:00+02", "10:00+00"],
    "interval": ["1 day", "24 hours", "-1 month 3 seconds"],
    "bytea": ["", "\\x00ff", "\\x5c"],
    "bit(3)": ["101", "000"],
    "inet": ["192.0.2.1", "192.0.2.1/24"],
    "point": ["(0.1,2)", "(3,4)"],
    "int4range": ["empty", "[1,5)"],
    "json": ["{}", "null", '{"b": 1, "a": 1.10}', '{"a":1.1,"b":1}', '{"a": 1, "a": 2}', '"\\u0000"'],
    "jsonb": ["{}", "[]", '""', "null", "false", "0", '{"n": 0.10000000000000000001}', "[1.0]", "[1.00]"],
    "text[]": ["{}", "{NULL}", '{"a,b","",NULL}', "{{a,b},{c,d}}"],
    "numeric[]": ["{}", "{1.10}", "[0:0]={1.10}"],
    "jsonb[]": ["{}", '{"{}"}'],
    "{schema}.mood": ["sad", "100% glad"],
    "{schema}.mood[]": ["{}", "{sad}"],
    "{schema}.amount": ["1.50", "2"],
    "{schema}.label": ["", "label"],
    "{schema}.pair": ["(,)", '(1.0,"a b")', '(1.00,"a b")'],
}

TYPES = """CREATE TYPE {schema}.mood AS ENUM ('sad', '100% glad');
           CREATE DOMAIN {schema}.amount AS numeric CHECK (VALUE > 0);
           CREATE DOMAIN {schema}.label AS varchar(9);
           CREATE TYPE {schema}.pair AS (number numeric, words text)"""

ACTIONS = ["NO ACTION", "RESTRICT", "CASCADE", "SET NULL", "SET DEFAULT"]
TIMINGS = ["", "", "DEFERRABLE", "DEFERRABLE INITIALLY DEFERRED"]


def quoted(*names):
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)


def literal(value):
    return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"


@dataclass
class Link:
    """Columns that hold the values of a customer's `targets`. A polymorphic one does so only if `when` is Customer."""

    columns: list[str]
    targets: list[str]
    when: str | None = None


@dataclass
class Table:
    name: str
    """Ready to go into SQL."""
    unused_names: list[str]
    types: dict[str, str] = field(default_factory=dict)
    values: dict[str, list] = field(default_factory=dict)
    """By column. A column that Postgres fills has none."""
    constraints: list[str] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    serial: str | None = None
    has_policy: bool = False

    def add(self, type, values=None, name=None):
        name = name or self.unused_names.pop()
        self.types[name] = type
        if values is not None:
            self.values[name] = list(values)
        return name


class Schema:
    """`statements` make it, `options` adopt it, and `registrations` follow that."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.kind = f"{self.pick(NAMES)} {seed}"
        self.name = quoted(self.kind)
        self.statements = [f"CREATE SCHEMA {self.name}", TYPES.replace("{schema}", self.name)]
        self.registrations = []
        self._table_names = self.random.sample(NAMES, 5)
        self._make_customers()
        self.children = [self._make_child() for _ in range(self.random.randint(1, 4))]

    def pick(self, options):
        return self.random.choice(list(options))

    def chance(self, probability):
        return self.random.random() < probability

    def _new_table(self):
        names = self.random.sample(NAMES, len(NAMES))
        return Table(f"{self.name}.{quoted(self._table_names.pop())}", names)

    def _make_customers(self):
        table = self.customers = self._new_table()
        key_type, is_partitioned = self.pick(KEYS), self.chance(0.2)
        if called_id := self.chance(0.5):
            table.unused_names.remove("id")
        self.keys = [str(key) for key in self.random.sample(KEYS[key_type], ROWS)]
        self.key = table.add(key_type, self.keys, "id" if called_id else None)
        table.constraints.append(f"PRIMARY KEY ({quoted(self.key)})")
        self.targets = [[self.key]]
        self.tenant = table.add("int", [7] * ROWS) if self.chance(0.4) else None
        if self.tenant:
            self._add_unique_key([self.tenant, self.key])
        self.mark = table.add(self.pick(["boolean", "timestamptz"]), [None] * ROWS) if self.chance(0.35) else None
        self.unique = None
        if not is_partitioned and self.chance(0.6):
            self.unique = table.add("text", (self.pick([None, f"code {n}", f"code {n}"]) for n in range(ROWS)))
            self._add_unique_key([self.tenant, self.unique] if self.tenant and self.chance(0.5) else [self.unique])
        mapped = self._add_values(table, "text", ROWS)
        for type in self.random.sample(list(VALUES), 6):
            self._add_values(table, type, ROWS)
        self.generated = table.add(f"text GENERATED ALWAYS AS (upper({quoted(mapped)})) STORED")
        for _ in range(self.pick([0, 0, 1, 1, 2])):
            self._add_link(table, [self.pick([None, *range(ROWS)]) for _ in range(ROWS)])
        self._create(table, self.key if is_partitioned else None)
        self.options = {
            "name": self.kind,
            "matched_as": "contact",
            "map": dict.fromkeys(table.types, "ignore") | {mapped: "last_name"},
            "show": [column for column in table.types if self.chance(0.5)],
            "within": self.tenant or "none",
            "mark": self.mark,
            "events": self.chance(0.3),
        }

    def _add_unique_key(self, columns):
        if self.key not in columns and self.chance(0.2):  # No foreign key can point at such a key.
            self.customers.constraints.append(f"UNIQUE ({quoted(*columns)}) DEFERRABLE INITIALLY DEFERRED")
        else:
            self.customers.constraints.append(f"UNIQUE ({quoted(*columns)})")
            self.targets.append(columns)

    def _add_values(self, table, type, count):
        is_required = self.chance(0.2)
        options = VALUES[type] if is_required else [*VALUES[type], None, None]
        declared = type.replace("{schema}", self.name) + " NOT NULL" * is_required
        return table.add(declared, (self.pick(options) for _ in range(count)))

    def _add_link(self, table, parents):
        """Takes, for each of the table's rows, the position of the customer that it points at."""
        customers, targets = self.customers, self.pick(self.targets)

        def copy_of(target):
            if table is customers and target == self.tenant:
                return target
            values = [None if parent is None else customers.values[target][parent] for parent in parents]
            return table.add(customers.types[target] + " NOT NULL" * (None not in values and self.chance(0.5)), values)

        link = Link(list(map(copy_of, targets)), targets)
        table.links.append(link)
        if targets == [self.key] and self.chance(0.25):
            if self.chance(0.5):
                link.when = table.add("text", (self.pick(["Customer", "Post"]) for _ in parents))
            condition = link.when and f"{quoted(link.when)} = 'Customer'"
            arguments = map(literal, (table.name, link.columns[0], self.kind, condition))
            self.registrations.append(f"SELECT onefold.register_column({', '.join(arguments)})")
        else:
            table.constraints.append(
                f"""FOREIGN KEY ({quoted(*link.columns)}) REFERENCES {customers.name} ({quoted(*targets)})
                    ON DELETE {self.pick(ACTIONS)} ON UPDATE {self.pick(["NO ACTION", self.pick(ACTIONS)])}
                    {self.pick(TIMINGS)}"""
            )
        return link

    def _make_child(self):
        table, count = self._new_table(), self.random.randint(4, 10)
        shape = self.pick(["many", "many", "link", "link", "friends", "one"])
        ends = 2 if shape == "friends" or (shape == "many" and self.chance(0.3)) else 1
        links = [self._add_link(table, self.random.choices(range(ROWS), k=count)) for _ in range(ends)]
        unique = [column for link in links for column in (*link.columns, link.when) if column]
        if shape == "link":
            unique.append(table.add("int", self.random.choices([1, 2], k=count)))
        if shape in ("many", "one") or self.chance(0.2):
            self._add_values(table, self.pick(VALUES), count)
        is_partitioned = self.chance(0.25)
        if self.chance(0.6):
            table.serial = table.add(self.pick(["serial", "bigint GENERATED ALWAYS AS IDENTITY"]))
            is_partitioned = is_partitioned and shape == "many"
            table.constraints.append(f"PRIMARY KEY ({quoted(table.serial)})")
        if shape != "many":
            rows = {values: n for n, values in enumerate(zip(*map(table.values.get, unique), strict=True))}.values()
            table.values = {column: [values[n] for n in rows] for column, values in table.values.items()}
            table.constraints.append(f"UNIQUE ({quoted(*unique)}) {self.pick(TIMINGS)}")
            if self.chance(0.5):
                table.has_policy = True
                keep = self.pick(["survivor", "absorbed"])
                self.registrations.append(f"SELECT onefold.register_policy({literal(table.name)}, '{keep}')")
        self._create(table, (table.serial or self.pick(unique)) if is_partitioned else None)
        return table

    def _create(self, table, partition_key):
        parts = [*(f"{quoted(column)} {type}" for column, type in table.types.items()), *table.constraints]
        partitioned = f"PARTITION BY HASH ({quoted(partition_key)})" if partition_key else ""
        self.statements.append(f"CREATE TABLE {table.name} ({', '.join(parts)}) {partitioned}")
        for n in range(2) if partition_key else ():
            bounds = f"FOR VALUES WITH (MODULUS 2, REMAINDER {n})"
            self.statements.append(f'CREATE TABLE {table.name[:-1]} {n}" PARTITION OF {table.name} {bounds}')
        rows = (f"({', '.join(map(literal, row))})" for row in zip(*table.values.values(), strict=True))
        self.statements.append(f"INSERT INTO {table.name} ({quoted(*table.values)}) VALUES {', '.join(rows)}")
