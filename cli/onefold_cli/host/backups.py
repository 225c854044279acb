"""A backup is one zip file: a dump of the database or of Onefold's part of it, and the key to its secrets."""

import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any, cast

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from onefold import key_check
from onefold.db import Database
from onefold.vault import Vault
from onefold_cli.errors import CommandError
from onefold_cli.host import links
from onefold_cli.host.binaries import find_binaries
from onefold_cli.host.folder import DataFolder
from onefold_cli.host.links import Link, Unlinked
from onefold_cli.host.private_files import private_file, write_private

MANIFEST, DUMP, KEY, FILES = "onefold.json", "database.dump", "secret.key", "files"

_ANALYZE_OURS = """DO $$ BEGIN
    EXECUTE (SELECT 'ANALYZE ' || string_agg('onefold.' || quote_ident(tablename), ', ')
             FROM pg_tables WHERE schemaname = 'onefold');
END $$"""
_FIRST_UNREADABLE = """
    SELECT min(c.oid::regclass::text), pg_has_role('pg_database_owner', 'USAGE')
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'S') AND nspname !~ '^(pg_|information_schema$)'
      AND NOT (has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
               AND NOT row_security_active(c.oid))
      AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))"""


@dataclass(frozen=True)
class Backup:
    """A backup that has been unpacked, and found whole."""

    folder: Path
    postgres_major: int
    completion: list[str]
    links: list[Link]
    """This and `completion` are empty in a backup of a whole database."""

    @property
    def is_whole(self) -> bool:
        return not self.completion


def back_up(folder: DataFolder, url: str, target: Path, whole: bool | None = None) -> bool:
    """The dump is of one moment, so the server may go on working. Returns whether it is of the whole database."""
    with closing(psycopg.connect(url)) as connection:
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        major = connection.info.server_version // 10_000
        if not _has_onefold(connection):
            raise CommandError("The database holds nothing of Onefold's, so there is nothing to back up.")
        _require_the_databases_key(folder, url)
        manifest: dict[str, Any] = {"postgres_major": major}
        options = ["--format=custom"]
        if not (is_whole := _takes_it_whole(connection, whole)):
            completion, found = links.read(connection)
            manifest |= {"completion": completion, "links": list(map(asdict, found))}
            ((snapshot,),) = connection.execute("SELECT pg_export_snapshot()")
            options += [f"--snapshot={snapshot}", "--schema=onefold", "--no-publications", "--no-subscriptions"]
            options += [f"--exclude-table-data={table}" for table in links.NAMING_TABLES]
        else:
            connection.close()
        with private_file(target) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(MANIFEST, json.dumps(manifest))
            archive.writestr(KEY, folder.vault_key())
            _add_files(archive, folder)
            dumping = _program(major, "pg_dump", *options, url=url, stdout=subprocess.PIPE)
            with dumping as dump, archive.open(DUMP, "w", force_zip64=True) as member:
                shutil.copyfileobj(cast(IO[bytes], dump.stdout), member)
    return is_whole


def _takes_it_whole(connection: psycopg.Connection[Any], wanted: bool | None) -> bool:
    """A guest that may not read everything takes its own part. The owner's backups never shrink unasked."""
    if wanted is False:
        return False
    ((unreadable, is_owner),) = connection.execute(_FIRST_UNREADABLE)
    if unreadable and (wanted or is_owner):
        raise CommandError(
            f"This role cannot read all of {unreadable}, so it cannot back up the whole database. "
            "Pass --only-onefold, or connect as a role that can."
        )
    return not unreadable


@contextmanager
def unpacked(source: Path, folder: DataFolder) -> Iterator[Backup]:
    """Unpacks inside the data folder, so that people's data stays on its disk. Every checksum is tested on the way."""
    with tempfile.TemporaryDirectory(dir=folder.path, prefix="restoring-") as scratch:
        try:
            with zipfile.ZipFile(source) as archive:
                manifest = json.loads(archive.read(MANIFEST))
                major, saved = int(manifest["postgres_major"]), [Link(**each) for each in manifest.get("links", ())]
                files = [name for name in archive.namelist() if name.startswith(f"{FILES}/")]
                archive.extractall(scratch, [DUMP, KEY, *files])
        except (zipfile.BadZipFile, KeyError, ValueError, EOFError):
            raise CommandError(f"{source} is not a Onefold backup, or is damaged.") from None
        yield Backup(Path(scratch), major, manifest.get("completion", []), saved)


def restore(backup: Backup, folder: DataFolder, url: str) -> Unlinked:
    """Overwrites nothing, and loads the database in one transaction, so a failed restore can simply be run again."""
    key = (backup.folder / KEY).read_bytes()
    with psycopg.connect(url, autocommit=True) as connection:
        if _has_onefold(connection):
            raise CommandError("The database already holds Onefold's data. Restore into a new folder or database.")
        if folder.secret_key.exists() and folder.secret_key.read_bytes().strip() != key:
            raise CommandError(f"{folder.secret_key} is another database's key. Restore into a new folder.")
        write_private(folder.secret_key, key)
        if (backup.folder / FILES).exists():
            shutil.copytree(backup.folder / FILES, folder.files, dirs_exist_ok=True)
            folder.files.chmod(0o700)
        _load(backup, url)
        connection.execute("ANALYZE" if backup.is_whole else _ANALYZE_OURS)
        return links.put_back(connection, backup.links)


def relink(backup: Backup, folder: DataFolder, url: str) -> Unlinked:
    """For a database into which this backup of Onefold's part has been restored."""
    if backup.is_whole:
        raise CommandError("This is a backup of a whole database, which has nothing to relink.")
    with psycopg.connect(url, autocommit=True) as connection:
        key = folder.secret_key.read_bytes().strip() if folder.secret_key.exists() else None
        if not _has_onefold(connection) or key != (backup.folder / KEY).read_bytes():
            raise CommandError("Restore the backup first, and name the same data folder and database.")
        return links.put_back(connection, backup.links)


def _load(backup: Backup, url: str) -> None:
    """Loads the dump as SQL through psql, leaving out `transaction_timeout`, which Postgres 15 and 16 would refuse."""
    # The script holds its own BEGIN and COMMIT, so one that is cut short commits nothing. Where there is a completion,
    # they are ours, and go around both.
    as_sql = ["--file=-", "--no-owner", "--no-privileges", str(backup.folder / DUMP)]
    as_sql += ["--single-transaction"] if backup.is_whole else []
    strictly = "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse", f"--output={os.devnull}"
    with (
        _program(backup.postgres_major, "pg_restore", *as_sql, stdout=subprocess.PIPE) as reader,
        _program(backup.postgres_major, "psql", *strictly, url=url, stdin=subprocess.PIPE) as writer,
    ):
        script, sink = cast(IO[bytes], reader.stdout), cast(IO[bytes], writer.stdin)
        with suppress(BrokenPipeError), sink:  # psql has stopped at an error, which is reported next.
            sink.write(b"" if backup.is_whole else b"BEGIN;\n")
            sink.writelines(line for line in islice(script, 20) if not line.startswith(b"SET transaction_timeout"))
            shutil.copyfileobj(script, sink)
            if not backup.is_whole and reader.wait() == 0:
                sink.write(";\n".join(["SET client_encoding = 'UTF8'", *backup.completion, "COMMIT;\n"]).encode())


def _require_the_databases_key(folder: DataFolder, url: str) -> None:
    """A backup with another key would restore, and then no server could start on it."""
    with Database(url).connect() as connection:
        is_migrated = connection.execute("SELECT to_regclass('onefold.key_check') AS found").fetchall()[0]["found"]
        query = key_check.SEALED_TEXT if is_migrated else key_check.A_WEBHOOKS_SECRET
        sealed = [row["sealed"] for row in connection.execute(query) if row["sealed"]]
    if sealed and not Vault(folder.vault_key).can_open(sealed[0]):
        raise CommandError(f"{folder.secret_key} is not this database's key. Name the server's folder with --data.")


def _add_files(archive: zipfile.ZipFile, folder: DataFolder) -> None:
    """A folder that release 0.1 last served has the files of unfinished imports outside the database."""
    for path in filter(Path.is_file, folder.files.rglob("*")):
        with suppress(FileNotFoundError):  # Its import has just ended.
            archive.writestr(str(path.relative_to(folder.path)), path.read_bytes(), zipfile.ZIP_DEFLATED)


def _has_onefold(connection: psycopg.Connection[Any]) -> bool:
    return bool(connection.execute("SELECT FROM pg_namespace WHERE nspname = 'onefold'").rowcount)


@contextmanager
def _program(
    major: int, name: str, *arguments: str, url: str = "", **options: Any
) -> Iterator["subprocess.Popen[bytes]"]:
    """Runs one of Postgres's programs. The password goes by the environment, since any user can list arguments."""
    command, environment = [str(find_binaries(major).folder / name), *arguments], dict(os.environ)
    if url:
        parameters: dict[str, Any] = conninfo_to_dict(url)
        if password := parameters.pop("password", None):
            environment["PGPASSWORD"] = password
        command += ["--no-password", f"--dbname={make_conninfo(**parameters)}"]
    with tempfile.TemporaryFile("w+", errors="replace") as complaints:
        with subprocess.Popen(command, env=environment, stderr=complaints, **options) as process:
            yield process
        if process.returncode:
            complaints.seek(0)
            raise CommandError(f"{name} failed: {' '.join(complaints.read(1000).split())}")
