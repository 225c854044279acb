"""Imported once, by the process that every worker is forked from, so that a new one is ready in milliseconds."""

import gc
import importlib
from contextlib import suppress

from onefold import workers

MODULES = ("onefold_cli.host.api_workers", "email_validator", "onefold_cli.main", "onefold_cli.host.server")

for name in (*MODULES, *workers.WORKERS.values(), *workers.SWEEPS):
    with suppress(ImportError):  # The worker that needs the module meets the same error, and logs it.
        importlib.import_module(name.partition(":")[0])
gc.freeze()  # The children then share these pages, instead of each copying them at its first collection.
