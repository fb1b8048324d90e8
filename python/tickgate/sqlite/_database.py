"""This process's connection to one file. It never waits for a lock."""

import os
import sqlite3
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from .._native import serve

# SQLite starts its write-ahead log afresh only if nobody wrote during a checkpoint, which with several busy
# processes is never. So at this size, before SQLite's own is due, a writer makes one that locks others out.
_WAL_BYTES = 4_000_000

# Version 1. A `log` has a version of its own: see core/src/store/scoped.
_SET_UP = f"""
PRAGMA page_size = 1024;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = {_WAL_BYTES};
PRAGMA wal_autocheckpoint = {8 * _WAL_BYTES // 1024};
CREATE TABLE IF NOT EXISTS tickgate (
    name TEXT PRIMARY KEY, log TEXT NOT NULL, expires_at_ms INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS tickgate_expiry ON tickgate (expires_at_ms);
"""
_READ = "SELECT log, expires_at_ms FROM tickgate WHERE name = ?"
_WRITE = "REPLACE INTO tickgate (name, log, expires_at_ms) VALUES (?, ?, ?)"
_WRITE_LOG = "UPDATE tickgate SET log = ? WHERE name = ?"
_DELETE_IDLE = """
DELETE FROM tickgate WHERE name IN (SELECT name FROM tickgate WHERE expires_at_ms <= ? LIMIT ?)
"""

# For each key whose expiry is written. More than one, so that they go faster than new keys come.
_IDLE_KEYS_DELETED = 16


def is_locked(error: Exception) -> bool:
    # Errors have codes only from Python 3.11.
    return isinstance(error, sqlite3.OperationalError) and str(error).endswith(
        ("is locked", "locking protocol")
    )


class Database:
    def __init__(self, path: str) -> None:
        self.path, self._wal, self.lock = path, Path(f"{path}-wal"), threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def __del__(self) -> None:
        self.close()

    def check(self) -> None:
        """Make the file, or see that it can be used. No connection is left for a server to fork."""
        with self.lock:
            self.close()
            self._open()
            self.close()

    def serve(self, lines: Sequence[tuple[str, str]]) -> list[str]:
        """Return the reply to each key's line. If all are empty, it only reads, and takes no lock."""
        with self.lock, self._connection or self._open() as connection:
            if any(line for _, line in lines):
                self._bound_wal(connection)
                connection.execute("BEGIN IMMEDIATE")
            return [_serve(connection, name, line) for name, line in lines]

    def version(self) -> int | None:
        """A number that changes when another process commits, or None if it cannot be read."""
        with self.lock, suppress(sqlite3.Error):
            if self._connection:
                return int(self._connection.execute("PRAGMA data_version").fetchall()[0][0])
        return None

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _bound_wal(self, connection: sqlite3.Connection) -> None:
        # If the file is busy this does what it can, and the next writer tries again.
        with suppress(FileNotFoundError):
            if self._wal.stat().st_size > _WAL_BYTES:
                connection.execute("PRAGMA wal_checkpoint(RESTART)").fetchall()

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=0, isolation_level=None, check_same_thread=False)
        try:
            connection.executescript(_SET_UP)
        except BaseException:
            connection.close()
            raise
        self._connection = connection
        return connection


def _serve(connection: sqlite3.Connection, name: str, line: str) -> str:
    rows = connection.execute(_READ, [name]).fetchall()
    stored, kept_until_ms = (str(rows[0][0]), rows[0][1]) if rows else (None, None)
    stamp = time.time_ns() // 1000
    reply, record = serve(stored, line, stamp)
    if record:
        # In whole seconds, so that a busy key seldom touches the index.
        log, expires_at_ms = record[0], -(-record[1] // 1000) * 1000
        if expires_at_ms == kept_until_ms:
            connection.execute(_WRITE_LOG, [log, name])
        else:
            connection.execute(_WRITE, [name, log, expires_at_ms])
            connection.execute(_DELETE_IDLE, [stamp // 1000, _IDLE_KEYS_DELETED])
    return reply


_by_path: WeakValueDictionary[str, Database] = WeakValueDictionary()
_by_path_lock = threading.Lock()
_closed_for_fork: list[Database] = []


def database_at(path: str) -> Database:
    with _by_path_lock:
        return _by_path.setdefault(path, Database(path))


def _before_fork() -> None:
    # SQLite keeps a process's locks in its memory too. A child that inherited them would believe that it
    # held them, and its parent could delete the write-ahead log from under it.
    _by_path_lock.acquire()
    for database in list(_by_path.values()):
        database.lock.acquire()
        _closed_for_fork.append(database)
        database.close()


def _after_fork() -> None:
    while _closed_for_fork:
        _closed_for_fork.pop().lock.release()
    _by_path_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
