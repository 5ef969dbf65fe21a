"""Recall's result types, and filling a token budget with the best passages."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from sea.index.terms import token_of, words_of
from sea.memory.passages import Kind, Source, kind_of, name_of
from sea.memory.ranking import Ranked, RowFeatures
from sea.text.encoding import estimate_tokens
from sea.text.markdown import code_spans, split_code

Mode = Literal["hybrid", "keyword"]

DEFAULT_TOKENS, MIN_TOKENS, MAX_TOKENS = 2000, 200, 20_000
_READ_AT_ONCE = 16
_MAX_SKIPPED = 5  # filling stops after this many passages that are too large


@dataclass(frozen=True, slots=True)
class Passage:
    path: Path
    heading: str  # the titles that lead to it, joined by " > "
    text: str
    kind: Kind
    name: str  # the skill's id or the note's slug
    score: float  # only for comparing the passages of one answer
    stale: tuple[str, ...] = ()  # why a note may be out of date
    truncated: bool = False  # the whole passage is larger than the budget

    @property
    def caption(self) -> str:
        remarks = stale_remarks(self.stale) + ["cut to fit"] * self.truncated
        place = " > ".join(filter(None, (str(self.path), self.heading)))
        return f"── {place}" + "".join(f" ({remark})" for remark in remarks)

    @property
    def tokens(self) -> int:
        """What it costs as it is printed, with its caption."""
        return estimate_tokens(f"{self.caption}\n{self.text}\n\n")

    def to_dict(self) -> dict[str, Any]:
        as_json = {"path": str(self.path), "score": round(self.score, 4), "stale": list(self.stale)}
        return asdict(self) | as_json


@dataclass(frozen=True, slots=True)
class Indexed:
    """How many of the passages have their vectors."""

    embedded: int
    total: int


@dataclass(frozen=True, slots=True)
class Recall:
    passages: tuple[Passage, ...]
    mode: Mode
    corrections: dict[str, str]  # each word that is in no passage, and its corrected spelling
    indexed: Indexed | None  # None with no model

    @property
    def tokens(self) -> int:
        return sum(passage.tokens for passage in self.passages)

    @property
    def remarks(self) -> list[str]:
        """Corrections, and a warning if the index is incomplete or nothing was found."""
        remarks = correction_remarks(self.corrections)
        if self.indexed and self.indexed.embedded < self.indexed.total:
            remarks.append(
                f"{self.indexed.embedded:,} of {self.indexed.total:,} passages are embedded, so "
                "keywords stand in. `sea index` embeds the rest, as the daemon does meanwhile."
            )
        return remarks if self.passages else [*remarks, "No skill or note answers that."]

    def to_dict(self) -> dict[str, Any]:
        return {
            "passages": [passage.to_dict() for passage in self.passages],
            "mode": self.mode,
            "corrections": self.corrections,
            "tokens": self.tokens,
            "indexed": self.indexed and asdict(self.indexed),
        }


def stale_remarks(reasons: Sequence[str]) -> list[str]:
    return [f"possibly stale: {'; '.join(reasons)}"] if reasons else []


def correction_remarks(corrections: dict[str, str]) -> list[str]:
    pairs = ", ".join(f'"{typed}" as "{known}"' for typed, known in corrections.items())
    return [f"Read {pairs}."] if pairs else []


def fill(
    features: RowFeatures,
    ranked: Sequence[Ranked],
    budget: int,
    stale: Callable[[Source], tuple[str, ...]],
) -> tuple[Passage, ...]:
    """Take passages in order while they fit. The best is cut down if it alone is too large."""
    chosen: dict[str, Passage] = {}
    skipped = 0
    for passage in _passages(features, ranked, stale):
        if not chosen and passage.tokens > budget:
            caption_only = replace(passage, text="", truncated=True)
            room = 4 * (budget - caption_only.tokens)
            passage = replace(caption_only, text=best_part(passage.text, features.words, room))
        if not passage.text or passage.text in chosen:  # skills of one family share boilerplate
            continue
        if passage.tokens <= budget:
            chosen[passage.text] = passage
            budget -= passage.tokens
        elif (skipped := skipped + 1) > _MAX_SKIPPED:
            break
    return tuple(chosen.values())


def best_part(text: str, words: Sequence[str], room: int) -> str:
    """Return the run of sentences and code blocks, within *room* bytes, with most of *words*.

    If the best part alone is too long, return its start, and close its code fence.
    """
    parts = list(_sentences_and_code(text))
    wanted = set(map(token_of, words))
    hits = [wanted.intersection(map(token_of, words_of(part))) for part in parts]
    sizes = [len(part.encode()) for part in parts]
    best, most = "", -1
    for start in range(len(parts)):
        totals = itertools.accumulate(sizes[start : start + max(room, 0)])
        end = start + sum(1 for _ in itertools.takewhile(room.__ge__, totals))
        run = "".join(parts[start:end]).strip("\n").rstrip()
        if run and (found := len(set().union(*hits[start:end]))) > most:
            best, most = run, found
    return best if most >= max(map(len, hits), default=0) else _start_of(parts, hits, room)


def _start_of(parts: Sequence[str], hits: Sequence[set[str]], room: int) -> str:
    part = parts[max(range(len(parts)), key=lambda number: len(hits[number]))]
    mark = part.lstrip()[:1]
    fence = "".join(itertools.takewhile(mark.__eq__, part.lstrip())) if code_spans(part) else ""
    room -= len(f"\n…\n{fence}".encode())
    start = part.encode()[: max(room, 0)].decode(errors="ignore")
    whole_lines = start.rpartition("\n")[0] or start
    return f"{whole_lines}\n…\n{fence}" if fence else f"{start}…"


def _sentences_and_code(text: str) -> Iterator[str]:
    for prose, code in split_code(text):
        yield from prose.replace(". ", ". \0").replace("\n", "\n\0").split("\0")
        yield code


def _passages(
    features: RowFeatures, ranked: Sequence[Ranked], stale: Callable[[Source], tuple[str, ...]]
) -> Iterator[Passage]:
    corpus = features.corpus
    for start in range(0, len(ranked), _READ_AT_ONCE):
        some = ranked[start : start + _READ_AT_ONCE]
        for each, piece in zip(some, corpus.pieces([each.row for each in some]), strict=True):
            source = corpus.sources[corpus.document_of[each.row]]
            yield Passage(
                path=source.path,
                heading=" > ".join(piece.heading),
                text=piece.text,
                kind=kind_of(source),
                name=name_of(source),
                score=each.score,
                stale=stale(source),
            )
