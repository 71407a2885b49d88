"""A person's steps on disk. Steps are only ever added, so nothing that was saved can be lost by a later one.

The file is an SQLite database, which settles what happens in a crash or with several writers. Its
`user_version` is the format. The table `steps` has an `id`, a `time` and a `Step` as JSON. Format 2 gave
`Step` the fields from `added` on, so a file at format 1 needs only the new number.
Its next step brings that.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

import xxhash
from platformdirs import user_data_path

from tellapart.core.errors import DataError, OutputError
from tellapart.core.files import is_writable

FORMAT = 2
NAME = ".tellapart-answers.db"
PATIENCE_SECONDS = 30  # for another process to finish its write


@dataclass(frozen=True)
class Step:
    """One thing that a person did, and can undo. Images are named by a hash of their content."""

    labels: dict[str, str] = field(default_factory=dict)  # "" takes a label away
    fair: list[str] = field(default_factory=list)  # those of `labels` that were not picked for their looks
    together: bool = False  # `labels` are look-alikes that got one answer
    odd: dict[str, str] = field(default_factory=dict)  # images, and a class that they are not in
    skipped: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    undoes: int | None = None  # an earlier step's id
    added: bool = False  # `labels` are those of images that were put into the folder
    scene: list[str] = field(default_factory=list)  # images of one scene, whatever their labels come to be
    ignored: dict[str, bool] = field(default_factory=dict)  # for each label that the folder gives
    request: str = ""  # a page's own name for the step, by which it finds it if the reply is lost
    # How the folder was sorted at the time, which shows up a later move. See `Filing`.
    places: dict[str, list[str]] = field(default_factory=dict)
    folder_classes: list[str] | None = None  # only in a step that records the folder, and does nothing else

    @property
    def can_be_undone(self) -> bool:
        """False for a step that only records what is in the folder, and for an undo itself."""
        is_a_record = self.added or self.folder_classes is not None
        return not (is_a_record or self.undoes)


def existing_place(folder: Path) -> Path | None:
    """The folder's file of answers, if it has one."""
    return next(filter(os.path.exists, (_place_aside(folder), folder / NAME)), None)


def usual_place(folder: Path) -> Path:
    """In the folder, so that it moves with it. For a read-only folder, among the user's own data."""
    if place := existing_place(folder):
        return place
    if is_writable(folder / NAME):
        return folder / NAME
    aside = _place_aside(folder)
    aside.parent.mkdir(parents=True, exist_ok=True)
    return aside


def _place_aside(folder: Path) -> Path:
    name = xxhash.xxh3_64_hexdigest(os.fsencode(folder.resolve()))
    return user_data_path("tellapart") / "answers" / f"{name}.db"


class AnswerLog:
    """The file of steps. Opening one makes it if need be."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open("rwc") as database:
            if _version(database) == 0:
                database.execute("BEGIN IMMEDIATE")
                if not database.execute("SELECT * FROM sqlite_master").fetchall():
                    database.execute("CREATE TABLE steps (id INTEGER PRIMARY KEY, time TEXT, step TEXT)")
                    database.execute(f"PRAGMA user_version = {FORMAT}")
                database.execute("COMMIT")
            version = _version(database)
        if version > FORMAT:
            raise DataError(
                f"{path} has answer format {version}, and this tellapart reads up to {FORMAT}. "
                "Upgrade to a newer tellapart."
            )

    def add(self, step: Step) -> int:
        """Save a step, and give its id. It is on disk when this returns."""
        blank = vars(Step())
        text = json.dumps({name: value for name, value in vars(step).items() if value != blank[name]})
        with self._open("rw") as database:
            database.execute("BEGIN IMMEDIATE")
            if _version(database) < FORMAT:
                database.execute(f"PRAGMA user_version = {FORMAT}")
            number = database.execute("INSERT INTO steps VALUES (NULL, datetime(), ?)", [text]).lastrowid
            database.execute("COMMIT")
        return number or 0

    def since(self, last: int) -> dict[int, Step]:
        """The steps after the one with this id, whichever process added them."""
        with self._open("rw") as database:
            rows = database.execute("SELECT id, step FROM steps WHERE id > ? ORDER BY id", [last])
            return {number: Step(**json.loads(text)) for number, text in rows}

    @contextmanager
    def _open(self, mode: str) -> Iterator[sqlite3.Connection]:
        # Not `as_uri`, which gives a Windows network share a host name that SQLite refuses.
        address = f"file:{quote(os.fsencode(self.path.absolute()), safe='')}?mode={mode}"
        try:
            with closing(
                sqlite3.connect(address, timeout=PATIENCE_SECONDS, isolation_level=None, uri=True)
            ) as file:
                file.execute("PRAGMA synchronous = EXTRA")
                yield file
        except (sqlite3.DatabaseError, TypeError, json.JSONDecodeError) as error:
            if not isinstance(error, sqlite3.OperationalError) or "no such" in str(error):
                raise DataError(
                    f"{self.path} is damaged, or holds no answers ({error}). Restore it, or move it away."
                ) from error
            raise OutputError(
                f"Cannot keep answers in {self.path}: {error}. Choose another place with --answers."
            ) from error


def _version(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]
