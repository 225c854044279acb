"""Builds the one layer with no Docker: wheels for Lambda's platform, Onefold itself, and the bytecode of both.

A layer is read-only, so without bytecode every cold start would compile each module again.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import time
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path

from uv import find_uv_bin

from onefold.aws.settings import DATABASE_CA, RECEIVER_CA
from onefold_cli.host.conda import fetched

PYTHON = "3.14"
ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
RDS_CA = ROOT / "infra" / "rds-ca.pem"  # Amazon's global bundle, unchanged. docs/deploy.md says how to verify it.
STALE_SECONDS = 3600

# An older manylinux would quietly pick older releases. Lambda's Amazon Linux 2023 has glibc 2.34.
PLATFORMS = {"arm64": "aarch64-manylinux_2_34", "x86_64": "x86_64-manylinux_2_34"}
COMMAND_LINE_ONLY = {"gunicorn", "py-rattler", "rich", "standardwebhooks", "typer"}
AWS_SERVICES = {"events", "s3", "secretsmanager", "sns", "sqs", "stepfunctions", "sts"}
MAX_BYTES = 249 * 2**20  # Lambda takes 250 MB unzipped, with the function's own code.


def build_layer(architecture: str, database_ca: Path = RDS_CA, receiver_ca: Path | None = None) -> Path:
    """The layer's folder. Its name ends in a digest of all that went into it, and it is built only when that is new."""
    recipe = [Path(__file__), ROOT / "pyproject.toml", ROOT / "requirements.txt"]
    package = ROOT / "shared" / "onefold"
    sources = sorted(path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    libraries = built(f"libraries-{architecture}", recipe, lambda folder: _install_libraries(folder, architecture))
    authorities = {DATABASE_CA.name: database_ca} | ({RECEIVER_CA.name: receiver_ca} if receiver_ca else {})

    def assemble(folder: Path) -> None:
        shutil.copytree(libraries, folder / "python", copy_function=os.link)
        shutil.copytree(package, folder / "python" / "onefold", ignore=shutil.ignore_patterns("__pycache__"))
        for name, file in authorities.items():
            shutil.copyfile(file, folder / "python" / "onefold" / "aws" / name)
        _compile(folder / "python" / "onefold", "/opt/python/onefold")
        if (size := size_of(folder)) > MAX_BYTES:
            raise RuntimeError(f"The layer has {size // 2**20} MB, and Lambda takes {MAX_BYTES // 2**20}.")

    return built(f"layer-{architecture}", [*recipe, *sources, *authorities.values()], assemble)


def built(name: str, inputs: Iterable[Path], build: Callable[[Path], None]) -> Path:
    """Runs `build` on an empty folder, unless it has already finished one for the same inputs."""
    digest = hashlib.sha256()
    for path in inputs:
        digest.update(f"{path.parent.name}/{path.name}\0".encode() + path.read_bytes())
    folder = BUILD / f"{name}-{digest.hexdigest()[:16]}"
    finished = folder.with_name(f"{folder.name}.finished")
    BUILD.mkdir(exist_ok=True)
    with (BUILD / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (finished.exists() and folder.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
        finished.touch()
        _remove_stale(name)
    return folder


def lambda_python() -> Path:
    """An interpreter of Lambda's version, since only that can write its bytecode. It comes from conda-forge."""
    return fetched("python", PYTHON) / "bin" / "python"


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def uv(*arguments: object) -> None:
    subprocess.run([find_uv_bin(), "--quiet", *map(str, arguments)], check=True, cwd=ROOT, stdout=sys.stderr)


def _remove_stale(name: str) -> None:
    for finished in BUILD.glob(f"{name}-*.finished"):
        if time.time() - finished.stat().st_mtime > STALE_SECONDS:
            finished.unlink()
            shutil.rmtree(finished.with_suffix(""), ignore_errors=True)


def _install_libraries(folder: Path, architecture: str) -> None:
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    target = ["--target", folder, "--python", lambda_python(), "--python-platform", PLATFORMS[architecture]]
    wanted = [name for name in dependencies if name not in COMMAND_LINE_ONLY]
    uv("pip", "install", *target, "--only-binary", ":all:", "--constraints", "requirements.txt", *wanted)

    models = [path for path in (folder / "botocore" / "data").iterdir() if path.is_dir()]
    unused = [folder / "bin", *folder.rglob("tests"), *(path for path in models if path.name not in AWS_SERVICES)]
    for path in unused:
        shutil.rmtree(path, ignore_errors=True)
    _compile(folder, "/opt/python")


def _compile(folder: Path, path_in_lambda: str) -> None:
    """Zipping resets each file's time, so the bytecode must not be checked against it."""
    options = ["-q", "-j0", "--invalidation-mode=unchecked-hash", "-s", str(folder), "-p", path_in_lambda]
    subprocess.run([lambda_python(), "-I", "-W", "ignore", "-m", "compileall", *options, folder], check=True)
