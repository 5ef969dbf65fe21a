"""What an edit did to routing: the examples that now route differently, kept for each version."""

from __future__ import annotations

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Literal

import msgspec

from sea.engine import Engine
from sea.errors import LimitError, ModelError, NotFoundError, SeaError
from sea.index.library import LibraryIndex
from sea.index.progress import Progress
from sea.ops.cases import Case, gather_cases
from sea.ops.offline_router import OfflineRouting
from sea.ops.versions import Timeline, VersionText, timeline
from sea.ops.wording import command
from sea.phrases import plural, series
from sea.routing.router import Router
from sea.skills.reader import is_manual, parse_skill
from sea.skills.skill import Skill
from sea.store.entity import Entity
from sea.store.metadata import IMPACT_FILE
from sea.store.recording import Change
from sea.text.records import Record, from_json, to_json

Kind = Literal[
    "lost",  # one of its own examples no longer reaches it
    "took",  # another skill's example no longer reaches that skill
    "intruded",  # it now fires on an example that is not its own
    "gained",  # these three are the reverse of those
    "returned",
    "withdrew",
]
HARMFUL: tuple[Kind, ...] = ("lost", "took", "intruded")

log = logging.getLogger(__name__)
MOST_AT_ONCE = 20  # edits; a checkout can make thousands, and `sea diff` computes the rest


@dataclass(frozen=True, slots=True)
class RoutingChange:
    kind: Kind
    message: str
    owner: str  # the skill whose example it is
    before: tuple[str, ...]  # the skills activated
    after: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Impact:
    skill: str
    old: str | None  # a version's name, as is the next; None for a new skill
    new: str
    examples: int  # in the whole library
    own_examples: int  # those that should reach this skill
    shifts: tuple[RoutingChange, ...]
    unit: str = "example"  # or "topic", if hot topics were routed in place of examples

    @property
    def is_harmful(self) -> bool:
        return any(each.kind in HARMFUL for each in self.shifts)

    @property
    def summary(self) -> str:
        """Such as "v1.0.3 lost 4 of its 9 examples and took 2 examples from deploy"."""
        subject = f"v{self.new}" if self.new[:1].isdigit() else "This text"
        unchanged = f"changed no routing ({plural(self.examples, self.unit)} tried)"
        return f"{subject} {series(list(self._clauses()), 6) or unchanged}"

    @property
    def rollback(self) -> str | None:
        if not self.is_harmful:
            return None
        if self.old:
            return command("rollback", self.skill, self.old)
        return command("mute", self.skill)

    def to_dict(self) -> dict[str, object]:
        return {"summary": self.summary, "rollback": self.rollback, **asdict(self)}

    def _clauses(self) -> Iterator[str]:
        kinds = Counter(each.kind for each in self.shifts)
        own = plural(self.own_examples, self.unit)
        if kinds["lost"]:
            yield f"lost {kinds['lost']} of its {own}"
        if kinds["gained"]:
            yield f"won {kinds['gained']} of its {own}"
        if kinds["took"]:
            yield f"took {self._by_owner('took', 'from')}"
        if kinds["returned"]:
            yield f"gave back {self._by_owner('returned', 'to')}"
        if kinds["intruded"]:
            yield f"now fires on {plural(kinds['intruded'], self.unit)} not meant for it"
        if kinds["withdrew"]:
            yield f"no longer fires on {plural(kinds['withdrew'], self.unit)} not meant for it"

    def _by_owner(self, kind: Kind, preposition: str) -> str:
        owners = Counter(each.owner for each in self.shifts if each.kind == kind).most_common()
        named = [f"{plural(n, self.unit)} {preposition} {owner}" for owner, n in owners[:3]]
        rest = sum(number for _, number in owners[3:])
        return ", ".join([*named, f"{rest} {preposition} others"] if rest else named)


class ImpactAnalyzer:
    """Measures edits against the current library. Several edits share most of the work."""

    def __init__(
        self, engine: Engine, progress: Progress | None = None, cases: Sequence[Case] | None = None
    ) -> None:
        self._progress = progress or engine.progress
        self._engine = engine
        library = engine.library
        self._overrides = engine.store.overrides(library.skills)
        self.cases = gather_cases(library, self._overrides).cases if cases is None else cases

    def impact(self, skill: Skill, old: VersionText | None, new: VersionText) -> Impact:
        """Compare two texts of *skill*. With no *old*, compare the library without it and with."""
        before = self._route_with(skill, old.data if old else None)
        after = self._route_with(skill, new.data)
        shifts = (
            shift
            for case in self.cases
            if before[case.message] != after[case.message]
            for shift in _shifts(skill.id, case, before[case.message], after[case.message])
        )
        own = {case.message for case in self.cases if skill.id in case.expect}
        ordered = sorted(dict.fromkeys(shifts), key=lambda each: each.kind not in HARMFUL)
        names = old.version if old else None, new.version
        return Impact(skill.id, *names, len(self._messages), len(own), tuple(ordered))

    @cached_property
    def _messages(self) -> list[str]:
        return list(dict.fromkeys(case.message for case in self.cases))

    @cached_property
    def _index(self) -> LibraryIndex:
        return self._engine.router().index

    @cached_property
    def _offline(self) -> OfflineRouting:
        # With inject = "off" nothing would activate, so the impact is measured as if it were on.
        settings = self._engine.settings.routing
        observing = {"inject": "all"} if settings.inject == "off" else {}
        offline = OfflineRouting(self._engine, settings.but(**observing))
        offline.prepare(self._messages, self._progress)
        return offline

    @cached_property
    def _current_routes(self) -> dict[str, tuple[str, ...]]:
        return self._route(self._offline.router(self._index))

    def _route_with(self, skill: Skill, data: bytes | None) -> dict[str, tuple[str, ...]]:
        """Route every example with *data* as the skill's text, or with None without the skill."""
        other = None if data is None else _with_text(skill, data)
        replaced = (other if each.key == skill.key else each for each in self._index.skills)
        skills = [each for each in replaced if each]
        if [each.sha256 for each in skills] == [each.sha256 for each in self._index.skills]:
            return self._current_routes
        index = self._offline.index(skills, self._overrides, self._index)
        if (index.matrix is None) != (self._index.matrix is None):
            raise ModelError("The embedding model failed meanwhile. Check it with: sea doctor")
        return self._route(self._offline.router(index))

    def _route(self, router: Router) -> dict[str, tuple[str, ...]]:
        activated = {}
        for done, message in enumerate(self._messages, start=1):
            try:
                activated[message] = router.decide(message).activated
            except LimitError:
                activated[message] = ()
            self._progress("Routing the examples", done, len(self._messages))
        return activated


def _with_text(skill: Skill, data: bytes) -> Skill:
    """Return *skill* as it would be with another text, in the same place and by the same names."""
    read = parse_skill(data, skill.path, skill.origin)
    manual_by_host = not skill.automatic and not is_manual(skill.fields)
    automatic = read.automatic and not manual_by_host
    return replace(
        read, id=skill.id, host_name=skill.host_name, aliases=skill.aliases, automatic=automatic
    )


def _shifts(
    skill: str, case: Case, before: tuple[str, ...], after: tuple[str, ...]
) -> Iterator[RoutingChange]:
    moved = [name for name in case.expect if (name in before) != (name in after)]
    for name in moved:
        kinds: tuple[Kind, Kind] = ("lost", "gained") if name == skill else ("took", "returned")
        yield RoutingChange(kinds[name in after], case.message, name, before, after)
    is_unwanted = case.forbids(skill) or (case.expect and skill not in case.expect)
    if is_unwanted and not moved and (skill in before) != (skill in after):
        kind: Kind = "intruded" if skill in after else "withdrew"
        yield RoutingChange(kind, case.message, case.owner, before, after)


class StoredImpact(Record, frozen=True):
    """What is kept of an `Impact`. It has no message, so a forgotten example leaves no trace."""

    summary: str
    rollback: str | None = None  # the command, if the edit did harm


def impact_of(
    engine: Engine, name: str, old: str | None = None, new: str | None = None
) -> Impact | None:
    """Compare two versions, by default as `versions.diff` does. Nothing is recorded.

    Return None if there is no example to route, or the skill is not loaded.
    """
    return _between(ImpactAnalyzer(engine), timeline(engine, name), old, new)


def record_impacts(
    engine: Engine, changes: Sequence[Change], progress: Progress | None = None
) -> dict[str, Impact]:
    """Work out and keep the impact of each edit and new skill, and return it by skill key."""
    edits = [each for each in changes if each.kind == "changed" and each.version]
    added = [each for each in changes if each.kind == "added" and each.version]
    if len(added) <= MOST_AT_ONCE and len(added) < len(engine.library.skills):
        edits += added  # otherwise a library is being seen for the first time
    if not edits:
        return {}
    analyzer, impacts = ImpactAnalyzer(engine, progress), {}
    for change in edits[:MOST_AT_ONCE]:
        try:
            line = timeline(engine, change.key)
            if impact := _of_version(analyzer, line, change.version or ""):
                impacts[change.key] = impact
                _store(line.subject.entity, impact)
        except SeaError as error:
            log.warning("The impact of the edit to %s is not known. %s", change.skill, error)
    return impacts


def topic_impact(engine: Engine, key: str, rivals: Sequence[Skill]) -> Impact | None:
    """Route the topics of a skill's last two texts, and its rivals'. Few skills have examples."""
    try:
        line = timeline(engine, key)
        if (skill := line.subject.skill) is None:
            return None
        old, new = line.pair(None, None)
        cases = [
            Case(topic, (each.id,), (), each.id)
            for each in (_with_text(skill, old.data), skill, *rivals)
            for topic in each.profile.hot_topics
        ]
        return replace(ImpactAnalyzer(engine, cases=cases).impact(skill, old, new), unit="topic")
    except NotFoundError:  # it is new
        return None
    except SeaError as error:
        log.warning("The impact of the edit to %s is not known. %s", key, error)
        return None


def stored_impacts(entity: Entity) -> dict[str, StoredImpact]:
    """Return what was kept, by version. It reads one small file."""
    return _parse(entity.read(IMPACT_FILE))


def history_impacts(engine: Engine, line: Timeline) -> dict[str, StoredImpact]:
    """Return `stored_impacts`, and compute the current version's if it was not stored."""
    stored = stored_impacts(line.subject.entity)
    if line.at is None or line.at.version in stored or line.at == line.history.versions[0]:
        return stored
    try:
        impact = _of_version(ImpactAnalyzer(engine), line, line.at.version)
    except SeaError as error:
        log.warning("The impact of %s is not known. %s", line.at.version, error)
        return stored
    return stored | {impact.new: _to_stored(impact)} if impact else stored


def _of_version(analyzer: ImpactAnalyzer, line: Timeline, name: str) -> Impact | None:
    version = line.history.find(name)
    place = line.history.versions.index(version)
    if place == 0:
        skill, text = line.subject.skill, VersionText(name, line.snapshot(version))
        return analyzer.impact(skill, None, text) if skill and analyzer.cases else None
    previous = line.history.versions[place - 1]
    if previous.hash == version.hash:
        return None
    # The version listed before it may be another checkout's, so it is no rollback target.
    return _between(analyzer, line, None if version == line.at else previous.version, name)


def _between(
    analyzer: ImpactAnalyzer, line: Timeline, old: str | None, new: str | None
) -> Impact | None:
    skill = line.subject.skill
    if skill is None or line.text is None or not analyzer.cases:
        return None
    try:
        old = old or line.before().version
    except NotFoundError:
        return None
    return analyzer.impact(skill, *line.pair(old, new))


def _store(entity: Entity, impact: Impact) -> None:
    def add(before: bytes | None) -> bytes:
        impacts = _parse(before) | {impact.new: _to_stored(impact)}
        return msgspec.json.format(to_json(impacts)).encode() + b"\n"

    entity.update(IMPACT_FILE, add)


def _to_stored(impact: Impact) -> StoredImpact:
    return StoredImpact(summary=impact.summary, rollback=impact.rollback)


def _parse(data: bytes | None) -> dict[str, StoredImpact]:
    """A damaged file counts as empty: `sea diff` can work out any of it again."""
    try:
        return from_json(data or b"{}", dict[str, StoredImpact])
    except ValueError:
        return {}
