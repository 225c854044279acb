"""Contacts and an adopted table behind one interface, so that a test of merging can run for both."""

import pytest

from tests.support.merges import path_of
from tests.support.tables import adopt

for_either_kind = pytest.mark.parametrize("records", ["contacts", "adopted"], indirect=True)


class Contacts:
    kind, table = "contact", "onefold.contacts"
    key_type = "text"
    related_table, related_column = "onefold.tasks", "contact_id"
    own_tables = ()

    def __init__(self, api, sql):
        self.api, self.sql = api, sql

    def new(self, email=None, **fields):
        return self.api.contact(emails=[email] if email else [], **fields)

    def edit(self, record, **fields):
        self.api.patch(path_of(record), fields)

    def delete(self, record):
        self.api.delete(path_of(record))

    def add_related(self, record):
        self.api.post(f"{path_of(record)}/tasks", {"title": "Call"})

    def ids(self):
        return [row["id"] for row in self.sql(f"SELECT id::text FROM {self.table} ORDER BY 1")]

    def related_ids(self):
        """The id that each related row points at."""
        return [row["id"] for row in self.sql(f"SELECT {self.related_column}::text AS id FROM {self.related_table}")]


class AdoptedRow(dict):
    kind = "customer"


class Adopted(Contacts):
    kind, table = "customer", "customer"
    key_type = "int"
    related_table, related_column = "tasks", "customer_id"
    own_tables = ("customer", "tasks")

    def __init__(self, api, sql):
        super().__init__(api, sql)
        sql("""CREATE TABLE customer (
                   id serial PRIMARY KEY, first_name text, last_name text, job_title text, email text, pin text);
               CREATE TABLE tasks (id serial PRIMARY KEY, customer_id int REFERENCES customer ON DELETE CASCADE)""")
        adopt(api, "customer")

    def new(self, first_name=None, job_title=None, email=None):
        insert = """INSERT INTO customer (first_name, job_title, email) VALUES (%s, %s, %s)
                    RETURNING id::text, first_name, last_name, job_title, email"""
        return AdoptedRow(*self.sql(insert, first_name, job_title, email))

    def edit(self, record, **fields):
        for column, value in fields.items():
            self.sql(f"UPDATE customer SET {column} = %s WHERE id = %s", value, record["id"])

    def delete(self, record):
        self.sql("DELETE FROM customer WHERE id = %s", record["id"])

    def add_related(self, record):
        self.sql("INSERT INTO tasks (customer_id) VALUES (%s)", record["id"])
