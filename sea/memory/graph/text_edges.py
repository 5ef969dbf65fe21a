"""The stored names, resolved within one library."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from sea.memory.graph.directory import directory_of
from sea.memory.graph.reconcile import note_key
from sea.memory.note import Note
from sea.skills.library import Library
from sea.store.sqlite import Database

Relation = Literal["requires", "required_by", "names", "named_by"]

_REVERSE: dict[Relation, Relation] = {"requires": "required_by", "names": "named_by"}


@dataclass(frozen=True, slots=True)
class TextEdges:
    """Each is by a skill's key."""

    skills: dict[str, dict[str, set[Relation]]] = field(default_factory=dict)
    notes: dict[str, dict[str, Note]] = field(default_factory=dict)

    def join(self, source: str, relation: Relation, target: str) -> None:
        self.skills.setdefault(source, {}).setdefault(target, set()).add(relation)
        self.skills.setdefault(target, {}).setdefault(source, set()).add(_REVERSE[relation])


def read_text_edges(database: Database, library: Library, notes: Sequence[Note]) -> TextEdges:
    directory = directory_of(library)
    visible = {note_key(note): note for note in notes}
    edges = TextEdges()
    for written_in, key, relation, name in database.read(
        """SELECT type, key, kind, target FROM edges JOIN entities ON id = entity
        WHERE target IN (SELECT value FROM json_each(?)) AND kind IN ('requires', 'names')""",
        (json.dumps(list(directory.by_name)),),
    ):
        if written_in == "note":
            if key in visible and (target := directory.meant_by(name)):
                edges.notes.setdefault(target.key, {})[key] = visible[key]
        elif (writer := library.get(key)) and (target := directory.meant_by(name, writer)):
            edges.join(key, relation, target.key)
    return edges
