"""The tour of a table: a shop's customers are adopted, and their duplicates are merged where they stand."""

from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from onefold import adoption
from onefold.client import Onefold
from onefold.db import Queries
from onefold.models import parse
from onefold.runtime import Runtime
from onefold_cli import output
from onefold_cli.adoption_view import show_adoption
from onefold_cli.commands.duplicates import Group
from onefold_cli.demo import shop, steps
from onefold_cli.demo.receiver import Receiver

TABLE = "customers"


class Order(NamedTuple):
    customer: str
    total: Decimal


def give_table_tour(api: Onefold, runtime: Runtime, receiver: Receiver, people: Path) -> None:
    with runtime.database.connect() as connection:
        db = Queries(connection)  # The shop's own connection: what it sees is what the application would.
        shop.create(db, people)
        orders = _orders(db)
        steps.report("Shop", f"{len(_customers(db))} customers have {_in_all(orders)}.")
        kind = _adopt(runtime)
        steps.subscribe(api, receiver, kind)
        groups = steps.find_duplicates(api, kind)
        example = steps.merge(api, kind, groups, lambda: _customers(db))
        _compare_orders(orders, _orders(db), groups)
    steps.receive(receiver, groups)
    steps.follow_alias(api, f"/v1/tables/{kind}/rows", example)
    steps.conclude()


def _adopt(runtime: Runtime) -> str:
    with runtime.transaction() as tx:
        adopted = adoption.adopt(tx, parse(adoption.Options, {"table": TABLE, "show": ["company"]}))
    steps.report("Adopt", f"onefold adopt {TABLE} --show company")
    output.say()
    show_adoption(adopted)
    output.say()
    return adopted.kind


def _compare_orders(before: dict[int, Order], after: dict[int, Order], groups: list[Group]) -> None:
    survivors = {id: group["record_ids"][0] for group in groups for id in group["record_ids"]}
    due = {id: Order(survivors.get(customer, customer), total) for id, (customer, total) in before.items()}
    moved = sum(order != before.get(id) for id, order in after.items())
    steps.expect("the orders", _in_all(after), _in_all(before))
    steps.expect("orders that are not with their customer's survivor", len(after.items() - due.items()), 0)
    steps.report("Orders", f"{moved} moved to a survivor. The totals are unchanged: {_in_all(after)}.")


def _in_all(orders: dict[int, Order]) -> str:
    return f"{len(orders)} orders, worth {sum(order.total for order in orders.values()):,}"


def _customers(db: Queries) -> set[str]:
    return set(db.column("SELECT id::text FROM customers"))


def _orders(db: Queries) -> dict[int, Order]:
    rows = db.rows("SELECT id, customer_id::text, total FROM orders")
    return {row["id"]: Order(row["customer_id"], row["total"]) for row in rows}
