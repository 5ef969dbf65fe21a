"""One skill's folder under skill-memory/: its state, its log, its versions and its other files."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from typing import Any

from sea.config import Home
from sea.documents.files import locked, read_if_present, set_aside, storage_errors, write_atomically
from sea.errors import ConflictError
from sea.store import topics
from sea.store.examples import EXAMPLES_FILE
from sea.store.log import NOBODY, ActivationLog, Caller, Event
from sea.store.message_key import hash_message
from sea.store.state import COUNTED_EVENTS, State, StateFile
from sea.store.stored import now, tidy_phrases
from sea.store.versions import History, VersionFile

_LOCKS = 64  # shared among the skills, so that a large library does not leave a file for each


class Entity:
    """Holds nothing in memory, so it is never out of date. The first write makes its folder."""

    def __init__(self, home: Home, folder: Path, skill_id: str, origin: str) -> None:
        self.home = home
        self.folder = folder
        self.id = skill_id
        self.origin = origin  # an origin's key
        self.log = ActivationLog(folder)
        self.state_file = StateFile(folder, self.log)
        self.version_file = VersionFile(folder, skill_id)

    @property
    def key(self) -> str:
        """The same as its skill's."""
        return f"@{self.origin}/{self.id}" if self.origin else self.id

    @property
    def is_plugins(self) -> bool:
        return self.origin.startswith("plugin")

    def state(self) -> State:
        return self.state_file.read().but(skill=self.id)

    def history(self) -> History:
        return self.version_file.read()

    def last_path(self) -> Path | None:
        """Where the skill's SKILL.md was when it was last recorded."""
        path = self.state().path
        return self.home.root / path if path else None

    def locked(self) -> AbstractContextManager[None]:
        """Every method that writes takes this. Never hold two entities' locks at once."""
        number = zlib.crc32(self.folder.name.casefold().encode(errors="replace")) % _LOCKS
        return locked(self.home.run / "entities" / f"{number}.lock")

    def record_activation(
        self,
        message: str | None = None,
        *,
        message_hash: str | None = None,
        score: float,
        was_injected: bool,
        hot_topics_matched: Sequence[str] = (),
        cold_topics_hit: int = 0,
        caller: Caller = NOBODY,
        **fields: Any,
    ) -> None:
        """Log and count an activation. Give the message or its hash; only the hash is kept."""
        self.log_event(
            "activation",
            caller,
            message_hash=message_hash if message is None else hash_message(self.home, message),
            score=round(float(score), 4),
            was_injected=was_injected,
            hot_topics_matched=list(hot_topics_matched),
            cold_topics_hit=cold_topics_hit,
            **fields,
        )

    def record_suppression(self, message_hash: str, caller: Caller = NOBODY) -> None:
        """Log and count a message for which the skill would have been scored, but was muted."""
        self.log_event("suppression", caller, message_hash=message_hash)

    def record_feedback(self, *, useful: bool, caller: Caller = NOBODY, **fields: Any) -> None:
        self.log_event("feedback", caller, useful=useful, **fields)

    def mute(
        self, *, reason: str = "", until: datetime | None = None, project: str | None = None
    ) -> None:
        """Mute the skill everywhere, or in one project. It replaces a mute of the same reach."""
        self.log_event("mute", Caller(project=project), reason=reason, until=until)

    def unmute(self, *, project: str | None = None) -> None:
        """Lift every mute, or only one project's."""
        self.log_event("unmute", Caller(project=project))

    def reset(self) -> Path | None:
        """Clear the counters, the mutes and what was learned. The log and the versions stay.

        Taught examples are a person's words, so they are only moved. Return where to.
        """
        examples = self.folder / EXAMPLES_FILE
        with self.locked():
            self._log_and_count("reset", NOBODY, {})
            self.state_file.update(lambda state: topics.with_learned(state, (), ()))
            with storage_errors(self.folder, "clear"):
                # A draft that a killed writer left holds vectors of messages too.
                for path in (*self.folder.glob("learned*"), *self.folder.glob(".learned*.tmp")):
                    path.unlink(missing_ok=True)
            return set_aside(examples, "reset") if examples.exists() else None

    def log_event(self, event_type: str, caller: Caller = NOBODY, **fields: Any) -> None:
        """Append an event of any type, and keep the state in step with it."""
        with self.locked():
            self._log_and_count(event_type, caller, fields)

    def learn_topics(self, *, hot: Sequence[str], cold: Sequence[str]) -> bool:
        """Replace the learned topics, best first, as far as a person's leave room.

        Return whether the lists changed. A topic that a person deleted is passed over.
        """
        with self.locked():
            before = topics.revision_of(self.state())
            after = self.state_file.update(lambda state: topics.with_learned(state, hot, cold))
        return topics.revision_of(after) != before

    def set_topics(self, *, hot: Sequence[str], cold: Sequence[str], revision: str) -> None:
        """Edit the lists as a person would, unless they have changed since *revision*."""

        def edit(state: State) -> State:
            if topics.revision_of(state) != revision:
                raise ConflictError(
                    f"The topics of {self.id} changed meanwhile, so they were left alone. "
                    "Look at them again, then repeat the edit."
                )
            return state.but(
                hot_topics=tidy_phrases(tuple(hot)), cold_topics=tidy_phrases(tuple(cold))
            )

        with self.locked():
            self.state_file.update(edit)

    def read_file(self, name: str) -> bytes | None:
        return read_if_present(self.folder / name)

    def update_file(self, name: str, change: Callable[[bytes | None], bytes | None]) -> None:
        """Read, change and write one of the folder's other files. None stands for no file.

        A name that begins with "learned" is kept out of git, and deleted by `reset`.
        *change* runs under the lock, so it must be quick and write to no entity.
        """
        path = self.folder / name
        with self.locked():
            before = read_if_present(path)
            after = change(before)
            if after is None:
                with storage_errors(path, "remove"):
                    path.unlink(missing_ok=True)
            elif after != before:
                write_atomically(path, after, expected=before or b"")

    def _log_and_count(self, event_type: str, caller: Caller, fields: dict[str, Any]) -> None:
        # A lost state is rebuilt from the log, so that comes before the log has this event.
        state = self.state_file.update(lambda state: state.but(skill=state.skill or self.id))
        serial = state.serial + 1 if event_type in COUNTED_EVENTS else None
        fields = {"timestamp": now(), **fields, "serial": serial}
        event = Event.salvage({"event_type": event_type, "project": caller.project, **fields})
        with self.log.appended(event_type, caller, fields):
            if serial:
                self.state_file.count(event)
