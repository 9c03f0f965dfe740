"""A database's tables as scratch files, so that `init` looks at them as it does at any file."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy

from driftkeel.config.loading import parse_settings
from driftkeel.config.rows import Sql
from driftkeel.errors import ConfigError, naming_place
from driftkeel.onboarding.draft import DATABASE_VARIABLE, Variable, beside
from driftkeel.tables.databases.database import Database
from driftkeel.tables.frames import cell_text
from driftkeel.wording import listed

MOST_ROWS = 1_000_000
_TIMEOUT = 300.0


@dataclass(frozen=True)
class Tables:
    address: str
    scratch: Path

    @property
    def is_secret(self) -> bool:
        """Configs get committed, so an address that may hold a secret stays in the environment."""
        url = sqlalchemy.make_url(self.address)
        return bool(url.password or url.query)

    def only_table(self) -> str:
        names = self._database.table_names()
        if len(names) != 1:
            raise ConfigError(f"name the predictions with --table; the database has {listed(names, most=20) or 'none'}")
        return names[0]

    def source(self, name: str, folder: Path) -> dict[str, object]:
        """For a config in `folder`."""
        url, address = sqlalchemy.make_url(self.address), self.address
        if not url.host and url.database and Path(url.database).is_file():
            address = f"{url.drivername}:///{beside(folder, url.database)}"
        return {"sql": {"url": Variable(DATABASE_VARIABLE) if self.is_secret else address, **_rows(name)}}

    def copy(self, name: str, newest_by: str | None = None) -> tuple[Path, bool]:
        """A file with up to `MOST_ROWS` rows of a table or query, and whether there may be more."""
        database, file, rows = self._database, self.scratch / f"{len(list(self.scratch.iterdir()))}.csv", 0
        source = database.rows_of(parse_settings(Sql, {"url": self.address, **_rows(name)}, Path.cwd()))
        query: sqlalchemy.Select[object] = sqlalchemy.select(sqlalchemy.literal_column("*")).select_from(source)
        if newest_by:
            query = query.where(sqlalchemy.column(newest_by).is_not(None)).order_by(sqlalchemy.column(newest_by).desc())
        with naming_place(_place(name)), file.open("w", newline="", encoding="utf-8", errors="replace") as text:
            writer = csv.writer(text, quoting=csv.QUOTE_ALL)
            writer.writerow(column for column, _ in database.sample(query.limit(1))[0])
            for batch in database.batches(query.limit(MOST_ROWS)):
                writer.writerows(
                    zip(*([cell_text("" if c is None else c) for c in cells] for cells in batch), strict=True)
                )
                rows += batch[0].size
        return file, rows == MOST_ROWS

    @property
    def _database(self) -> Database:
        return Database.at(self.address, Path.cwd(), _TIMEOUT)


def _place(name: str) -> str:
    return f"table {name}" if "table" in _rows(name) else "the query"


def _rows(name: str) -> dict[str, str]:
    return {"query" if re.match(r"(?i)\s*(select|with)\s", name) else "table": name}
