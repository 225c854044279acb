import pytest

from onefold.deliveries import metrics


def test_results_add_up_by_hour_and_connection(transaction, workspace, clock):
    for connection in "one", "one", "other":
        with transaction() as tx:
            counts = {("delivered", 20): 9, ("dead", 3000): 1, ("delivered", None): 5}
            metrics.add(tx, {(workspace.id, connection, *key): count for key, count in counts.items()})
    clock.advance(hours=1)
    with transaction() as tx:
        day, one = metrics.last_day(tx), metrics.total(metrics.last_day(tx, "one"))
        assert not metrics.total(metrics.last_day(tx.for_workspace("ws_other"))).outcomes
    assert [hour.outcomes.total() for hour in day] == [0] * 22 + [45, 0]
    assert one.outcomes == {"delivered": 28, "dead": 2}
    assert [one.milliseconds(0.5), one.milliseconds(0.95)] == pytest.approx([20, 3000], rel=0.09)
    assert day[-1].milliseconds(0.5) is None


def test_a_new_day_writes_over_the_old(transaction, workspace, clock, sql):
    for count in 7, 2:
        clock.advance(days=1)
        with transaction() as tx:
            metrics.add(tx, {(workspace.id, "one", "delivered", 0): count})
    assert sql("SELECT count FROM onefold.delivery_tallies") == [{"count": 2}]
