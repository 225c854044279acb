"""With no arguments, measures deliveries and merges beside their peers. With a name, runs that benchmark."""

import argparse
import ast
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
NAMES = (
    "deliveries",
    "events",
    "merges",
    "tables",
    "imports",
    "duplicates",
    "duplicates_large",
    "reviews",
    "neighbours",
    "serving",
    "storage",
    "routes",
    "console",
    "upgrade",
    "lambdas",
    "faults",
)
BY_DEFAULT = "deliveries", "merges"


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description=__doc__,
        epilog="\n".join(f"  {name:18}{summary_of(name)}" for name in NAMES),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("name", nargs="?", choices=NAMES, metavar="NAME")
    parser.add_argument("options", nargs=argparse.REMAINDER, help="see ./run bench NAME --help")
    chosen = parser.parse_args()
    # Each runs as a script, which imports its neighbours by name. Some also borrow from the tests.
    environment = os.environ | {"PYTHONPATH": str(HERE.parent), "PYTHONUNBUFFERED": "1"}
    for name in [chosen.name] if chosen.name else BY_DEFAULT:
        if status := subprocess.call([sys.executable, HERE / f"{name}.py", *chosen.options], env=environment):
            sys.exit(status)


def summary_of(name: str) -> str:
    return ast.get_docstring(ast.parse((HERE / f"{name}.py").read_text())).splitlines()[0]


if __name__ == "__main__":
    main()
