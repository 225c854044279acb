"""The built layer, on Lambda's version of Python."""

import hashlib
import json
import re
import subprocess

import pytest
import trustme
from cryptography import x509

from infra.layer import COMMAND_LINE_ONLY, ROOT, build_layer, lambda_python
from onefold.aws.settings import StackSettings
from tests.support.stacks import HOST_ARCHITECTURE

pytestmark = pytest.mark.timeout(600)  # The first test builds the layer.

HANDLERS = sorted(path.stem for path in (ROOT / "functions").glob("[a-z]*.py"))
AARCH64 = 183
# Who may load each slow library at start-up.
HEAVY = {
    "aws_lambda_powertools.event_handler": {"api"},
    "babel": {"import_records"},
    "chardet": {"import_records"},
    "email_validator": set(),
    "jinja2": set(),
    "numpy": {"scan"},
    "openpyxl": set(),
    "phonenumbers": {"import_records"},
    "pyreqwest": {"api", "deliver"},  # The API checks URLs with it, and sends test events.
    "rapidfuzz": {"scan", "import_records"},
    "uvloop": {"deliver"},
}


def run_on_layer(code, **options):
    """Runs with nothing on the path but the standard library, the layer and the handlers. Returns the JSON printed."""
    path = [str(ROOT / "functions"), str(build_layer(HOST_ARCHITECTURE, **options) / "python")]
    command = [lambda_python(), "-I", "-S", "-B", "-c", f"import json, sys; sys.path[:0] = {path}\n{code}"]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


@pytest.mark.parametrize("handler", HANDLERS)
def test_a_handler_imports_from_the_layer_alone_and_loads_nothing_heavy_in_vain(handler):
    loaded = run_on_layer(f"from {handler} import handler; print(json.dumps(list(sys.modules)))")
    assert [name for name, users in HEAVY.items() if name in loaded and handler not in users] == []


def test_the_modules_that_load_late_import_from_the_layer_too():
    source = ROOT / "shared"
    modules = [".".join(path.relative_to(source).with_suffix("").parts) for path in source.rglob("[a-z]*.py")]
    loaded = run_on_layer(f"[__import__(name) for name in {modules}]; print(json.dumps(list(sys.modules)))")
    assert {*modules, "numpy", "pyreqwest", "uvloop"} <= set(loaded)


def test_the_layer_knows_every_aws_service_that_onefold_calls():
    sources = "".join(path.read_text() for path in (ROOT / "shared").rglob("*.py"))
    called = set(re.findall(r'client\(\s*"(\w+)"', sources)) | {"events"}
    known = run_on_layer("import boto3; print(json.dumps(boto3.Session().get_available_services()))")
    assert {"sqs", "s3"} < called <= set(known)


def test_nothing_is_compiled_at_a_cold_start():
    compiled = run_on_layer(
        "compiled = []\n"
        "sys.addaudithook(lambda event, details: event == 'compile' and compiled.append(str(details[1])))\n"
        "import onefold.app; print(json.dumps(compiled))"
    )
    assert [name for name in compiled if "layer-" in name] == []


def test_the_layer_holds_arm_builds_of_the_pinned_libraries_and_none_of_the_command_lines():
    layer = build_layer("arm64") / "python"
    installed = {path.stem.lower().replace("-", "==").replace("_", "-") for path in layer.glob("*.dist-info")}
    assert installed <= set((ROOT / "requirements.txt").read_text().split())
    assert not {pin.partition("==")[0] for pin in installed} & COMMAND_LINE_ONLY
    assert {path.read_bytes()[18] for path in layer.rglob("*.so")} == {AARCH64}  # Where ELF names the processor.


def test_the_layer_trusts_the_roots_of_rds_and_no_others():
    bundle = (build_layer("arm64") / "python/onefold/aws/database-ca.pem").read_bytes()
    assert hashlib.sha256(bundle).hexdigest() in (ROOT / "docs" / "deploy.md").read_text()
    roots = x509.load_pem_x509_certificates(bundle)
    names = [root.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)[0].value for root in roots]
    assert "Amazon RDS us-east-1 Root CA RSA2048 G1" in names
    assert all(name.startswith("Amazon RDS") for name in names)


def test_the_functions_trust_the_receivers_authority_that_the_layer_was_built_with(tmp_path, monkeypatch):
    trustme.CA().cert_pem.write_to_path(file := tmp_path / "ours.pem")
    for name, field in StackSettings.model_fields.items():
        if field.is_required():
            monkeypatch.setenv(f"ONEFOLD_{name.upper()}", "{}" if name == "queues" else "1")
    code = "from onefold.aws.runtime import lambda_runtime as made; ca = made().settings.receiver_ca\n"
    code += "print(json.dumps(ca and ca.read_text()))"
    assert (run_on_layer(code, receiver_ca=file), run_on_layer(code)) == (file.read_text(), None)
