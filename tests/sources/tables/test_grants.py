"""Onefold connects as a role that does not own the application's tables, and one of its grants is missing."""

import psycopg
import pytest

from onefold import adoption
from onefold.errors import Refusal
from onefold.sources.tables import upkeep
from tests.support.tables import adopt, merge_rows, plan_rows


@pytest.fixture
def role(sql, as_service_role):
    sql(f"""CREATE TABLE customer (id int PRIMARY KEY, email text, gone bool); INSERT INTO customer VALUES (1), (2);
            GRANT SELECT, UPDATE ON customer TO {as_service_role}""")
    return as_service_role


def test_a_view_that_cannot_be_read_is_refused(api, sql, role):
    sql("CREATE VIEW fields AS SELECT id, email FROM customer")
    with pytest.raises(Refusal, match=r"cannot read the view public\.fields"):
        adopt(api, "customer", match_view="fields")


def test_a_trigger_that_cannot_be_added_or_dropped_is_refused_with_what_to_do(api, sql, runtime, role):
    sql("CREATE TABLE orders (customer_id int REFERENCES customer)")
    with pytest.raises(Refusal, match=r"orders.*Grant TRIGGER"):
        adopt(api, "customer", mark="gone")
    sql(f"GRANT TRIGGER ON orders TO {role}")
    adopt(api, "customer", mark="gone")
    with pytest.raises(Refusal, match=r"orders.*rights of both"), runtime.transaction() as tx:
        adoption.unadopt(tx, "customer")


def test_no_row_is_marked_while_a_new_table_cannot_get_its_trigger(api, sql, role):
    adopt(api, "customer", mark="gone")
    sql(f"CREATE TABLE orders (customer_id int REFERENCES customer); GRANT SELECT, UPDATE ON orders TO {role}")
    [blocker] = plan_rows(api, 1, 2)["blockers"]
    assert (blocker["code"], blocker["table"]) == ("table_inaccessible", "public.orders")
    assert "TRIGGER" in blocker["message"]
    sql(f"GRANT TRIGGER ON orders TO {role}")
    merge_rows(api, 1, 2)


@pytest.mark.parametrize(("granted", "ungranted"), ["ab", "ba"])
def test_a_table_that_cannot_get_its_trigger_keeps_no_other_from_it(api, sql, runtime, role, granted, ungranted):
    adopt(api, "customer", mark="gone")
    merge_rows(api, 1, 2)
    sql(f"""CREATE TABLE a (who int REFERENCES customer); CREATE TABLE b (who int REFERENCES customer);
            GRANT SELECT, UPDATE ON {ungranted} TO {role}; GRANT ALL ON {granted} TO {role};
            INSERT INTO {granted} VALUES (2)""")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        upkeep.sweep(runtime)
    sql(f"INSERT INTO {granted} VALUES (2)")
    assert sql(f"SELECT who FROM {granted}") == [{"who": 1}, {"who": 1}]
