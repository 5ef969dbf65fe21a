"""shared-state.jsonl: what a person chose in state.json, kept apart from the counters for git.

Either file may be edited, so they are merged against a local copy of the shared one as it was last
seen. Lines are only added, which lets git's union merge keep two clones' additions and removals.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sea.errors import ConflictError, StorageError
from sea.store.metadata import parse_lines
from sea.store.overrides import DEFAULT_CALIBRATION, DEFAULT_CONTEXT_WINDOW
from sea.store.state import (
    State,
    StoredMute,
    TopicPair,
    cold_topics_of,
    dropped_topics_of,
    hot_topics_of,
    with_derived_topics,
    without,
)
from sea.store.stored import warn_once
from sea.text.encoding import encodable
from sea.text.files import read_if_present, write_atomically
from sea.text.jsonlines import join_lines, split_lines

SHARED_FILE = "shared-state.jsonl"
_SEEN_FILE = "shared-state.seen"

_LISTS = ("hot_topics", "cold_topics", "dropped_topics", "hand_written")
_NUMBERS = {"context_window": DEFAULT_CONTEXT_WINDOW, "confidence_calibration": DEFAULT_CALIBRATION}
_MUTED = "muted"  # for ever and everywhere; its value is the reason
SHARED_FIELDS = (*_LISTS, *_NUMBERS, "mutes")

Choice = tuple[str, Any]  # a field, and its value or one of its values


class SharedState:
    """The two files as they were when it was made. Make it before reading state.json."""

    def __init__(self, folder: Path) -> None:
        self._path, self._seen_path = folder / SHARED_FILE, folder / _SEEN_FILE
        self._seen = read_if_present(self._seen_path)
        self._data = read_if_present(self._path)

    @property
    def exists(self) -> bool:
        return self._data is not None

    def merged(self, state: State, *, is_lost: bool) -> State:
        """Apply what changed in the shared file. Losing a file of either kind removes nothing."""
        seen = None if is_lost else self._seen
        if self._data is None or self._data == seen:
            return state
        before, now, own = self._choices(seen), self._choices(self._data), _choices_in(state)
        if seen is None:  # the state may be older than the file's removals
            lines = parse_lines(self._data, str(self._path), _line)
            before = [choice for choice, is_removed in lines if is_removed and choice not in now]
        kept = [each for each in own if each in now or each not in before]
        return _with_choices(state, kept + [each for each in now if each not in before])

    def holds(self, state: State) -> bool:
        return set(self._choices(self._data)) == set(_choices_in(state))

    def save(self, state: State) -> None:
        """Call it once state.json holds *state*. After a failure the next call catches up."""
        data, own, shared = self._data, _choices_in(state), self._choices(self._data)
        lines = [
            {name: value, "removed": True} for name, value in shared if (name, value) not in own
        ]
        lines += [{name: value} for name, value in own if (name, value) not in shared]
        for line in lines:
            text = encodable(json.dumps(line, ensure_ascii=False))
            data = join_lines(split_lines(data or b""), text)
        try:
            if data is not None and data != self._data:
                write_atomically(self._path, data, expected=self._data or b"")
            if data is not None and data != self._seen:
                write_atomically(self._seen_path, data)
        except (StorageError, ConflictError) as error:
            warn_once(f"{error} Until then other clones of the home do not get that change.")

    def _choices(self, data: bytes | None) -> list[Choice]:
        held: dict[object, Choice] = {}
        for choice, is_removed in parse_lines(data or b"", str(self._path), _line):
            key = choice if choice[0] in _LISTS else choice[0]
            if not is_removed:
                held[key] = choice
            elif held.get(key) == choice:
                del held[key]
        return list(held.values())


def _line(written: dict[str, Any]) -> tuple[Choice, bool]:
    is_removed = written.pop("removed", False) is True
    match list(written.items()):
        case [(name, str(text))] if name == _MUTED:
            return (name, text), is_removed
        case [(name, str(text))] if name in _LISTS and text.strip():
            return (name, encodable(text.strip())), is_removed
        case [(name, int(n) | float(n))] if name in _NUMBERS:
            if getattr(State.salvage(written), name) == n:
                return (name, n), is_removed
    raise ValueError('it should look like {"hot_topics": "one phrase"}')


def _choices_in(state: State) -> list[Choice]:
    lists = (
        hot_topics_of(state).personal,
        cold_topics_of(state).personal,
        dropped_topics_of(state),
        state.hand_written,
    )
    return [
        *((name, encodable(e)) for name, values in zip(_LISTS, lists, strict=True) for e in values),
        *((name, n) for name, usual in _NUMBERS.items() if (n := getattr(state, name)) != usual),
        *((_MUTED, encodable(mute.reason)) for mute in state.mutes if _is_lasting(mute)),
    ]


def _with_choices(state: State, choices: Collection[Choice]) -> State:
    hot, cold, dropped, hand_written = (
        tuple(dict.fromkeys(value for name, value in choices if name == field)) for field in _LISTS
    )
    single = dict(choices)
    # A topic of SEA's that a person wrote or deleted elsewhere is no longer SEA's here.
    theirs = (*hot, *cold, *dropped, *dropped_topics_of(state))
    derived, learned = (
        TopicPair(hot=without(pair.hot, theirs), cold=without(pair.cold, theirs))
        for pair in (state.derived_topics, state.learned_topics)
    )
    mutes = [mute for mute in state.mutes if not _is_lasting(mute)]
    mutes += [StoredMute(reason=single[_MUTED])] if _MUTED in single else []
    state = state.but(
        hot_topics=hot + learned.hot + derived.hot,
        cold_topics=cold + learned.cold + derived.cold,
        derived_topics=derived,
        learned_topics=learned,
        dropped_topics=dropped,
        hand_written=hand_written,
        mutes=tuple(mutes),
        **{name: type(usual)(single.get(name, usual)) for name, usual in _NUMBERS.items()},
    )
    return with_derived_topics(state, derived.hot, derived.cold)


def _is_lasting(mute: StoredMute) -> bool:
    return mute.until is None and mute.project is None
