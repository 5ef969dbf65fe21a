"""The tables, as numbered migrations. Add a migration; never edit one that was released."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from psycopg import Connection

from sea.errors import ConfigError

_LOCK = 0x5EA_0001  # an advisory lock's key

# `json` and not `jsonb`, which refuses the escapes of a null character and of a lone surrogate.
MIGRATIONS: Sequence[str] = (
    """
    -- One row. A transaction that changes what servers keep in memory updates it last, and so
    -- holds its lock until it commits: `serial` rises in the order of commits, with no gaps.
    CREATE TABLE clock (
        id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
        serial bigint NOT NULL DEFAULT 0,
        generation bigint NOT NULL DEFAULT 0,  -- rises when libraries must be read again
        message_key bytea
    );
    INSERT INTO clock DEFAULT VALUES;
    CREATE TABLE settings (name text PRIMARY KEY, value text NOT NULL);

    CREATE TABLE skills (
        key text PRIMARY KEY,
        origin text NOT NULL,
        id text NOT NULL,
        file text NOT NULL DEFAULT '',  -- the last parts of its path, as a URL would quote them
        published text,  -- the version that every server routes on
        state json,  -- less the counters
        overrides boolean NOT NULL DEFAULT false,  -- whether the state affects routing
        history json,  -- less the versions
        changed bigint NOT NULL DEFAULT 0  -- the clock's serial
    );
    CREATE INDEX ON skills (changed);
    CREATE TABLE documents (
        skill text REFERENCES skills,
        name text,
        data bytea NOT NULL,
        revision text GENERATED ALWAYS AS (md5(data)) STORED,
        PRIMARY KEY (skill, name)
    );
    CREATE TABLE versions (
        skill text REFERENCES skills,
        name text,
        position integer,  -- null until the history lists it
        hash text,
        files text,
        entry json,
        text bytea,
        has_files boolean NOT NULL DEFAULT false,  -- whether version_files is known
        PRIMARY KEY (skill, name)
    );
    CREATE TABLE version_files (
        skill text,
        version text,
        path bytea,
        kind text NOT NULL,
        content bytea NOT NULL,  -- a SHA-256 in hex, or where a link leads
        mode integer NOT NULL,
        PRIMARY KEY (skill, version, path),
        FOREIGN KEY (skill, version) REFERENCES versions ON DELETE CASCADE
    );
    CREATE INDEX ON version_files USING hash (content);
    CREATE TABLE contents (sha256 bytea PRIMARY KEY, data bytea NOT NULL);
    -- An imported home's trash, and what else no version holds. Only an export reads them.
    CREATE TABLE loose_files (
        path bytea PRIMARY KEY,
        kind text NOT NULL,
        link bytea NOT NULL,
        mode integer NOT NULL,
        data bytea NOT NULL
    );
    -- What each machine's folder held when it was last recorded.
    CREATE TABLE copies (
        skill text REFERENCES skills,
        machine text,
        path text,  -- as a URL would quote it
        hash text NOT NULL,
        files text NOT NULL,
        stamp text NOT NULL,
        version text,  -- the one that it held, if that was the current one
        PRIMARY KEY (skill, machine, path)
    );

    -- Narrow, since each event updates it. Its lock also puts a skill's events in order.
    CREATE TABLE counters (
        skill text PRIMARY KEY,
        events bigint NOT NULL,
        activations bigint NOT NULL,
        useful bigint NOT NULL,
        suppressed bigint NOT NULL,
        last_activated timestamptz
    ) WITH (fillfactor = 50);
    CREATE TABLE events (
        skill text,
        number bigint,
        type text NOT NULL,
        event json NOT NULL,
        added date NOT NULL DEFAULT current_date,
        PRIMARY KEY (skill, number)
    );
    CREATE INDEX ON events (added);
    CREATE TABLE decisions (
        number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        host text NOT NULL,
        project text NOT NULL,
        entry text NOT NULL
    );
    -- A date, so that most updates change no indexed column.
    CREATE TABLE conversations (
        id text,
        agent text,
        state text NOT NULL,
        used date NOT NULL DEFAULT current_date,
        PRIMARY KEY (id, agent)
    ) WITH (fillfactor = 70);
    CREATE INDEX ON conversations (used);

    -- The row named '' stands for the notes that are no tenant's.
    CREATE TABLE tenants (
        name text PRIMARY KEY,
        document bytea,
        notes bigint NOT NULL DEFAULT 0,  -- rises with each change to its notes
        changed bigint NOT NULL DEFAULT 0
    );
    CREATE INDEX ON tenants (changed);
    CREATE TABLE notes (
        tenant text REFERENCES tenants,
        address text,
        data bytea NOT NULL,
        modified timestamptz NOT NULL,
        PRIMARY KEY (tenant, address)
    );
    CREATE TABLE note_versions (
        number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        tenant text NOT NULL REFERENCES tenants,
        address text NOT NULL,
        data bytea NOT NULL,
        index_entry bytea,
        added date NOT NULL DEFAULT current_date
    );
    CREATE INDEX ON note_versions (tenant, address);

    -- Each is under a hash of the model and the text, so that no model meets another's.
    CREATE TABLE vectors (
        key bytea PRIMARY KEY,
        data bytea NOT NULL,
        used date NOT NULL DEFAULT current_date
    ) WITH (toast_tuple_target = 8160);
    ALTER TABLE vectors ALTER data SET STORAGE EXTERNAL;  -- they do not compress
    CREATE INDEX ON vectors (used);
    -- Index entries and parsed skills, likewise.
    CREATE TABLE entries (LIKE vectors INCLUDING ALL) WITH (toast_tuple_target = 8160);
    CREATE TABLE indexed (model text, hash text, PRIMARY KEY (model, hash));
    """,
    """
    -- Of a turn's records, which are sent again if the connection is cut: see `record_id`.
    ALTER TABLE events ADD id bytea UNIQUE;
    ALTER TABLE decisions ADD id bytea UNIQUE;
    """,
)


def migrate(connection: Connection[Any], where: str) -> None:
    """Apply what is missing, all or nothing. Of several processes, one does it."""
    if _applied(connection, where) == len(MIGRATIONS):
        return
    # For the session, since a transaction that began earlier may not see another's new tables.
    connection.execute("SELECT pg_advisory_lock(%s)", [_LOCK])
    with connection.transaction():
        applied = _applied(connection, where)
        if not applied:
            if connection.execute("SELECT to_regnamespace('sea')").fetchall() == [(None,)]:
                connection.execute("CREATE SCHEMA sea")
            connection.execute(
                "CREATE TABLE migrations"
                " (number integer PRIMARY KEY, applied timestamptz NOT NULL DEFAULT now())"
            )
        for number, statements in enumerate(MIGRATIONS[applied:], start=applied + 1):
            connection.execute(statements)
            connection.execute("INSERT INTO migrations VALUES (%s)", [number])
    connection.execute("SELECT pg_advisory_unlock(%s)", [_LOCK])


def _applied(connection: Connection[Any], where: str) -> int:
    if connection.execute("SELECT to_regclass('sea.migrations')").fetchall() == [(None,)]:
        return 0
    ((applied,),) = connection.execute("SELECT coalesce(max(number), 0) FROM migrations")
    if applied > len(MIGRATIONS):
        raise ConfigError(
            f"{where} has schema {applied}, and this SEA knows only schema {len(MIGRATIONS)}. "
            "Nothing was changed. Upgrade SEA."
        )
    return int(applied)
