"""What the tests' functions run. A child process must be able to import it."""


def evaluate(_runtime, call):
    return call()


def fill_memory(size):
    return len(b"x" * size)


def runtime_with_limits(database_url, limits, database_class):
    """Runs in gunicorn, and in each of its workers as it starts."""
    from gunicorn.config import Config

    from onefold import counters
    from onefold.runtime import Runtime
    from onefold.settings import Settings
    from onefold_cli.host import api_workers

    Config.keepalive = limits.get("idle_seconds", api_workers.IDLE_CLIENT_SECONDS)
    api_workers.MAX_KEPT_BYTES = limits.get("kept_bytes", api_workers.MAX_KEPT_BYTES)
    if folder := limits.get("counters"):
        counters.keep_in(folder)
    unused = dict.fromkeys(("vault", "nudges", "workflows", "files", "announcer"))
    return Runtime(settings=Settings(), database=database_class(database_url), **unused)
