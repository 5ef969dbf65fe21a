"""The graph's tables. A change is a new migration at the end, never an edit to an old one.

An edge from text is stored as the name that was written, and resolved when it is read. What a name
means depends on who is asking, and a new skill gains its edges without any other being read again.
Since only an edited skill is read again, a change in what counts as a name needs a migration too:
one that empties `entities`.
"""

from __future__ import annotations

from sea.store.sqlite import Migration

_ENTITIES: Migration = (
    """CREATE TABLE entities (
        id INTEGER PRIMARY KEY,
        type TEXT NOT NULL,  -- 'skill' or 'note'
        key TEXT NOT NULL,  -- a skill's origin and id, or a note's path
        name TEXT NOT NULL,
        sha256 TEXT NOT NULL,
        UNIQUE (type, key)
    )""",
    """CREATE TABLE skills (
        entity INTEGER PRIMARY KEY REFERENCES entities ON DELETE CASCADE,
        origin TEXT NOT NULL,
        path TEXT NOT NULL,  -- JSON, since a path can hold what UTF-8 cannot
        metadata TEXT NOT NULL,  -- JSON
        installed_at REAL,
        stamp TEXT NOT NULL  -- of the files that the metadata came from
    )""",
    """CREATE TABLE edges (
        entity INTEGER NOT NULL REFERENCES entities ON DELETE CASCADE,
        kind TEXT NOT NULL,  -- 'requires', 'names', 'tool' or 'file'
        target TEXT NOT NULL,
        PRIMARY KEY (entity, kind, target)
    ) WITHOUT ROWID""",
    "CREATE INDEX edges_by_target ON edges (target, kind)",
)

_USAGE: Migration = (
    """CREATE TABLE uses (
        entity INTEGER NOT NULL REFERENCES entities ON DELETE CASCADE,
        agent_id TEXT NOT NULL DEFAULT 'default',
        conversation TEXT NOT NULL,  -- hashed; empty for the uses outside any
        count INTEGER NOT NULL,
        first_at REAL NOT NULL,
        last_at REAL NOT NULL,
        PRIMARY KEY (entity, agent_id, conversation)
    ) WITHOUT ROWID""",
    "CREATE INDEX uses_by_conversation ON uses (agent_id, conversation)",
    """CREATE TABLE bookmarks (  -- how far each skill's log has been read
        entity INTEGER PRIMARY KEY REFERENCES entities ON DELETE CASCADE,
        stamp TEXT NOT NULL,
        opening TEXT NOT NULL,
        part INTEGER NOT NULL,
        offset INTEGER NOT NULL
    )""",
)

_CURSORS: Migration = (
    "DROP TABLE bookmarks",  # a skill with no bookmark has its uses counted again
    """CREATE TABLE bookmarks (
        entity INTEGER PRIMARY KEY REFERENCES entities ON DELETE CASCADE,
        cursor TEXT NOT NULL  -- from `Entity.events_after`
    )""",
)

MIGRATIONS = (_ENTITIES, _USAGE, _CURSORS)
