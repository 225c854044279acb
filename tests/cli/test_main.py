import subprocess
import sys
import tomllib
from pathlib import Path

HEAVY = {"onefold.db", "psycopg", "pydantic", "boto3", "aws_lambda_powertools", "numpy", "rich", "gunicorn", "rattler"}


def test_help_lists_the_commands_without_loading_what_they_need():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "onefold_cli", "--help"], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & HEAVY
    assert {"serve", "workspace", "import", "backup"} <= set(result.stdout.split())


def test_the_version_is_the_projects(onefold):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert onefold("--version") == f"onefold {project['version']}\n"
