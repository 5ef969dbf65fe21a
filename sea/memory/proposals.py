"""Agentic writing: comparing a draft with similar notes, to propose what the agent should do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sea.index.terms import content_words, token_of, words_of
from sea.memory.note import Note
from sea.memory.ranking import RowFeatures, fused
from sea.memory.writer import NoteEdit

Action = Literal["create", "link", "update", "skip"]

MAX_NEIGHBOURS = 5
_NEIGHBOUR, _SAME_SUBJECT = 0.34, 0.58  # the likeness from which to link, and to update
_NOTHING_NEW = 0.9  # of the draft's words are in the other note already
# A correction may differ from the old note only by one of these words, or by a number.
_NEGATIONS = frozenset({"not", "no", "never", "nor", "t", "cannot", "without"})
_QUALIFIERS = frozenset({"before", "after", "above", "below", "only", "more", "most", "until"})


@dataclass(frozen=True, slots=True)
class SimilarNote:
    note: Note
    likeness: float  # from 0 to 1
    covers_draft: bool

    def to_dict(self) -> dict[str, Any]:
        note = self.note
        return {
            "slug": note.slug,
            "place": note.place,
            "path": str(note.path),
            "title": note.title,
            "likeness": round(self.likeness, 2),
        }


@dataclass(frozen=True, slots=True)
class Proposal:
    action: Action
    neighbours: tuple[SimilarNote, ...]  # nearest first; an update or a skip is about the first

    @property
    def advice(self) -> str:
        if self.action == "create":
            return "Create it: no note is about this."
        if self.action == "link":
            names = ", ".join(f"[[{each.note.slug}]]" for each in self.neighbours)
            return f"Create it with links, each in a sentence that says how they relate: {names}."
        first = self.neighbours[0].note
        name = f"the global note {first.slug}" if first.place == "global" else first.slug
        if self.action == "update":
            return f"Update {name} instead: it is about the same thing, and this adds to it."
        return f"Skip it as a duplicate: {name} says this already."

    def to_dict(self) -> dict[str, Any]:
        neighbours = [each.to_dict() for each in self.neighbours]
        return {"action": self.action, "advice": self.advice, "neighbours": neighbours}


@dataclass(frozen=True, slots=True)
class NotePreview:
    edit: NoteEdit
    broken_links: Sequence[str]
    proposal: Proposal | None  # for a new note, with agentic memory on

    @property
    def remarks(self) -> list[str]:
        remarks = [f"[[{name}]] would lead to no note." for name in self.broken_links]
        if proposal := self.proposal:
            remarks += (
                f"Neighbour {each.note.slug} ({each.likeness:.2f}): {each.note.summary}"
                for each in proposal.neighbours
            )
            remarks.append(f"Proposal ({proposal.action}): {proposal.advice}")
        return remarks

    def to_dict(self) -> dict[str, Any]:
        return {
            "written": False,
            "path": str(self.edit.note.path),
            "diff": self.edit.diff,
            "broken_links": list(self.broken_links),
            "proposal": self.proposal and self.proposal.to_dict(),
            "token": self.edit.token,
        }


def gist(note: Note) -> str:
    return f"{note.title}\n{note.text}"


def nearest_notes(draft: Note, features: RowFeatures) -> list[Note]:
    """Return those worth comparing. A global draft is compared only with global notes."""
    corpus = features.corpus
    best = corpus.best_of_each_document(fused(features))
    ranked = (corpus.sources[document] for document in (-best).argsort())
    notes = [n for n in ranked if isinstance(n, Note) and draft.place in ("project", n.place)]
    return notes[: 2 * MAX_NEIGHBOURS]


def compare(draft: Note, other: Note, cosine: float | None) -> SimilarNote:
    mine, theirs = (set(map(token_of, content_words(gist(each)))) for each in (draft, other))
    shared = len(mine & theirs) / ((len(mine) * len(theirs)) ** 0.5 or 1)
    by_words = shared**0.5  # on about the scale of a cosine
    likeness = by_words if cosine is None else (2 * cosine + by_words) / 3
    said = set(map(token_of, content_words(draft.text)))
    nothing_new = len(said & theirs) >= _NOTHING_NEW * len(said)
    ours, others = _decisive_words(draft.text), _decisive_words(gist(other))
    same_polarity = bool(ours & _NEGATIONS) == bool(_decisive_words(other.text) & _NEGATIONS)
    agrees = ours <= others and same_polarity
    return SimilarNote(other, likeness, nothing_new and agrees)


def propose(compared: Sequence[SimilarNote]) -> Proposal:
    near = [each for each in compared if each.likeness >= _NEIGHBOUR]
    near.sort(key=lambda each: (not _repeats(each), -each.likeness))
    action: Action = "link" if near else "create"
    if near and near[0].likeness >= _SAME_SUBJECT:
        action = "skip" if _repeats(near[0]) else "update"
    return Proposal(action, tuple(near[:MAX_NEIGHBOURS]))


def _repeats(neighbour: SimilarNote) -> bool:
    return neighbour.covers_draft and neighbour.likeness >= _SAME_SUBJECT


def _decisive_words(text: str) -> set[str]:
    return {
        word for word in words_of(text) if word in _NEGATIONS | _QUALIFIERS or word[0].isdigit()
    }
