from tests.faults.harness import Harness
from tests.faults.site import running_site


def test_nothing_acknowledged_is_lost_and_the_mirrors_end_right_under_every_kind_of_fault(tmp_path):
    with running_site(tmp_path, {"fsync": "off"}) as site:
        harness = Harness(site, seed=1)
        outcome = harness.run(operations=450, faults=len(harness.faults.kinds))
    assert outcome.problems == []
    assert "500" not in outcome.setbacks
    assert all(vars(outcome.ledger).values())
