"""Stops a merge at a chosen point, so that a test can decide what happens meanwhile."""

from contextlib import contextmanager

from tests.support.merges import run_task
from tests.support.races import in_background, wait_until_blocked

_WAIT = "SET lock_timeout = 0 AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NULL; END $$"
_TRIGGER = f"CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql {_WAIT}"

POINTS = {
    "accepting": f"""CREATE FUNCTION pause(text, text, text[]) RETURNS text LANGUAGE plpgsql {_WAIT};
                     SELECT onefold.register_check('pause')""",
    "recording": f"{_TRIGGER}; CREATE TRIGGER pause BEFORE INSERT ON onefold.aliases EXECUTE FUNCTION pause()",
    "deferred checks": f"""{_TRIGGER}; CREATE CONSTRAINT TRIGGER pause AFTER INSERT ON onefold.aliases
                           INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pause()""",
}
"""At each, the participants are locked. At the first nothing is written yet, and at the others nearly everything."""


class Pause:
    def __init__(self, sql, runtime, point):
        self.sql, self.runtime = sql, runtime
        sql(POINTS[point])

    @contextmanager
    def during(self, merge_id):
        """Starts the merge and gives its future. It goes on when the block ends."""
        self.sql("SELECT pg_advisory_lock(1)")
        running = in_background(run_task, self.runtime, merge_id)
        try:
            wait_until_blocked(self.sql)
            yield running
        finally:
            self.sql("SELECT pg_advisory_unlock(1)")
