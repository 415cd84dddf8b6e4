"""The tables of each format, and moving a file from an older format to today's."""

import sqlite3

FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"Qtui")
# Each step's commit writes a whole page, so half the usual size makes tiny steps quicker. Less slows large tables.
PAGE_BYTES = 2048
JOURNAL_PAGES = 2000  # At this length the journal is synced and folded in. It is SQLite's usual 4 MB.

# What each format adds to the one before. A format only ever adds, so an older file is read as it is.
_SCHEMA = {
    1: [
        "CREATE TABLE frames (id INTEGER PRIMARY KEY, sequence INTEGER, body BLOB, checksum INTEGER)",
        "CREATE TABLE branches (id INTEGER PRIMARY KEY, body BLOB, checksum INTEGER)",
        "CREATE TABLE documents (id INTEGER PRIMARY KEY, body BLOB, checksum INTEGER)",
        "CREATE TABLE notes (id INTEGER PRIMARY KEY, frame INTEGER, kind TEXT, body BLOB, checksum INTEGER)",
        "CREATE INDEX notes_by_kind ON notes (kind, frame)",
        "CREATE TABLE blobs (id INTEGER PRIMARY KEY, base INTEGER, version INTEGER, data BLOB)",
    ],
    2: [
        "CREATE TABLE chunks (digest TEXT, piece INTEGER, data BLOB, PRIMARY KEY (digest, piece))",
        "CREATE TABLE seals (digest BLOB PRIMARY KEY, signature BLOB) WITHOUT ROWID",
    ],
    3: [],  # It has new kinds of node in values, and new fields in rows.
}


def statements_of(version: int) -> set[bytes]:
    """The statements that make the tables of that format, as SQLite keeps them."""
    return {sql.encode() for each in range(1, version + 1) for sql in _SCHEMA[each]}


def upgrade(connection: sqlite3.Connection) -> None:
    """Bring the file to today's format, in one commit. Another process may have done so already."""
    connection.execute("BEGIN IMMEDIATE")
    [(version,)] = connection.execute("PRAGMA user_version")
    for newer in range(version + 1, FORMAT_VERSION + 1):
        for statement in _SCHEMA[newer]:
            connection.execute(statement)
    connection.execute(f"PRAGMA user_version={FORMAT_VERSION}")
    connection.execute("COMMIT")
