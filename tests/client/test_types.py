"""What a type checker makes of the client."""

import subprocess
import sys
from typing import get_type_hints, is_typeddict

from onefold.client import types
from tests.support.docs import examples

# In strict mode, mypy also fails on an `ignore` that no error needs.
MISTAKES = """
from onefold.client import Onefold, verify_webhook

client = Onefold()
client.create_contact({"frist_name": "Ada"})  # type: ignore[typeddict-unknown-key]
client.list_deliveries(status="daed")  # type: ignore[arg-type]
client.edit_subscription("id", {"version": 1, "filter": {"not": {"any": [{"changed": "emails"}]}}})
client.edit_subscription("id", {"version": 1, "filter": {"field": "a", "op": "like"}})  # type: ignore[typeddict-item]
result = client.get_merge_plan("id")["result"]
if "emails" in result:
    result["emails"] + 1  # type: ignore[operator]
for delivery in verify_webhook(b"", {}, ""):
    if delivery["type"] == "contact.deleted":
        delivery["data"]["emails"]  # type: ignore[typeddict-item]
"""


def test_the_manuals_examples_pass_and_mistakes_do_not(tmp_path):
    programs = {f"example_{n}.py": text for n, text in enumerate([*examples("clients.md", "python"), MISTAKES])}
    for name, text in programs.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "mypy", "--strict", *programs]
    checked = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_every_type_can_be_resolved_when_a_program_runs():
    hints = {name: get_type_hints(each) for name, each in vars(types).items() if is_typeddict(each)}
    assert hints["NotFilter"] == {"not": types.Filter}
