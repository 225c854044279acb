"""Imported once, by the process that every function is forked from, so that a new one is ready in milliseconds."""

import gc
import importlib
from contextlib import suppress

from onefold import workers

# Processes are added when requests queue, which is the worst time for each of them to import all this.
MODULES = ("onefold.app", "email_validator", "onefold_cli.main", "onefold_cli.host.server")

for name in (*MODULES, *workers.WORKERS.values(), *workers.SWEEPS):
    with suppress(ImportError):  # The function that needs the module meets the same error, and logs it.
        importlib.import_module(name.partition(":")[0])
gc.freeze()  # The children then share these pages, instead of each copying them at its first collection.
