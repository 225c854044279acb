"""Files without a bucket: they are kept in Postgres, so that every server on the database can read them."""

import shutil
from pathlib import Path

from onefold.db import Database


class DatabaseFiles:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, name: str, content: bytes) -> None:
        with self._database.transaction(autocommit=True) as connection:
            connection.execute(
                """INSERT INTO onefold.files (name, content) VALUES (%s, %b)
                   ON CONFLICT (name) DO UPDATE SET content = excluded.content""",
                [name, content],
            )

    def get(self, name: str) -> bytes:
        with self._database.transaction(autocommit=True) as connection:
            for row in connection.execute("SELECT content FROM onefold.files WHERE name = %s", [name], binary=True):
                return bytes(row["content"])
        raise FileNotFoundError(name)

    def delete(self, folder: str) -> None:
        with self._database.transaction(autocommit=True) as connection:
            connection.execute("DELETE FROM onefold.files WHERE starts_with(name, %s)", [f"{folder}/"], prepare=False)

    def move_in(self, folder: Path) -> None:
        """Takes over the files that release 0.1 kept in its data folder. It can be repeated after a crash."""
        if folder.exists():
            for path in filter(Path.is_file, folder.rglob("*")):
                self.put(str(path.relative_to(folder)), path.read_bytes())
            shutil.rmtree(folder)
