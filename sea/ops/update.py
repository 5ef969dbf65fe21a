"""`sea update`: bringing installed skills up to their sources, with the user's edits kept."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, mkdtemp
from typing import Literal

from sea.engine import Engine
from sea.errors import ConflictError, NotFoundError, SeaError, did_you_mean
from sea.ops import add as adding
from sea.ops.add import Added, Plan, PostInstall, installed_files, stage_offer
from sea.ops.copying import (
    Fingerprint,
    Fingerprints,
    SharedFiles,
    copy_skill,
    digest_of,
    fingerprints_of,
)
from sea.ops.fetch import Fetched, Offer, fetch_into, scratch_folder
from sea.ops.impact import MOST_AT_ONCE, Impact, record_impacts, topic_impact
from sea.ops.installed import all_skills, changing_installed, installed_only, take_copy
from sea.ops.merging import FileContent, Merge
from sea.ops.sources import STARTERS, Source, parse_source, same_place
from sea.ops.versions import diff_lines, is_comparable
from sea.ops.wording import command
from sea.phrases import series
from sea.skills.library import matches_id
from sea.skills.reader import parse_skill
from sea.skills.skill import Origin, Skill
from sea.store.contents import File
from sea.store.metadata import Provenance, read_provenance, write_provenance
from sea.store.names import folder_name
from sea.store.recording import Change, keep_contents
from sea.store.stored import EPOCH
from sea.store.versions import short_hash
from sea.text.files import real, storage_errors

_SCRIPT_FOLDERS = frozenset({"scripts", "bin", "hooks"})
_SCRIPT_TYPES = frozenset(
    "sh bash zsh fish py js mjs cjs ts mts rb pl php lua r go ps1 psm1 bat cmd vbs exe jar".split()  # noqa: SIM905
)
_RENAMED_SIMILARITY = 0.5  # of the lines, as in git
_LEAST_SHARED = 300  # bytes; two short skills may be alike by chance


@dataclass(slots=True)
class Update:
    skill: Skill  # as it was before
    source: Provenance
    outcome: Literal["unchanged", "available", "updated", "conflict", "failed"] = "unchanged"
    upstream: Provenance | None = None
    new: Skill | None = None
    error: str | None = None
    has_edits: bool = False
    files: dict[str, str] = field(default_factory=dict)  # "added", "changed" or "deleted"
    scripts: list[str] = field(default_factory=list)
    diff: list[str] = field(default_factory=list)
    conflicts: dict[str, str] = field(default_factory=dict)  # the reason for each file
    conflict_folder: Path | None = None
    added: list[Added] = field(default_factory=list)  # the skill, and those in its folder
    results: list[PostInstall] = field(default_factory=list)
    impacts: list[Impact] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.new.id if self.new and self.added else self.skill.id

    @property
    def version(self) -> str | None:
        return next((each.version for each in self.added if each.skill.id == self.id), None)

    @property
    def topics(self) -> dict[str, list[str]]:
        """What the new text says that the skill is for, against the old."""
        old, new = (each.profile.hot_topics for each in (self.skill, self.new or self.skill))
        return {
            "gained": [each for each in new if each not in old],
            "lost": [each for each in old if each not in new],
        }

    @property
    def rollback(self) -> str | None:
        return command("rollback", self.id) if self.added else None

    def to_dict(self) -> dict[str, object]:
        source = self.upstream or self.source
        return {
            "skill": self.id,
            "outcome": self.outcome,
            "error": self.error,
            "version": self.version,
            "source": source.to_dict("location", "path", "ref", "commit"),
            "renamed_from": self.skill.id if self.id != self.skill.id else None,
            "local_edits": self.has_edits,
            "files": self.files,
            "scripts": self.scripts,
            "diff": "\n".join(self.diff),
            "topics": self.topics,
            "impacts": [each.to_dict() for each in self.impacts],
            "overlaps": [skill.id for each in self.results for skill in each.overlaps],
            "missing": [name for each in self.results for name in each.missing],
            "conflicts": self.conflicts,
            "conflict_folder": self.conflict_folder,
            "rollback": self.rollback,
        }


def update(engine: Engine, names: Sequence[str], *, check: bool = False) -> list[Update]:
    """Update the skills named, or all that have a source. One that fails stops no other."""
    own = installed_only(engine)
    if not check and own.home.skills.exists():
        with changing_installed(engine) as own, adding.staging(own):
            pass  # records edits, and puts back a skill whose update was killed
    updates = _chosen(engine, own, names)
    if not check and any(each.skill.fetch for each in updates):
        updates = _with_own_copies(engine, own, updates)
    _update_all(engine, own, [e for e in updates if check or not e.skill.fetch], check=check)
    _assess(engine, [each for each in updates if each.added])
    return updates


def _with_own_copies(engine: Engine, own: Engine, updates: list[Update]) -> list[Update]:
    """An update is made in <home>/skills, so a database's skill that needs one is put there."""
    stored = [each for each in updates if each.skill.fetch]
    _update_all(engine, own, stored, check=True)
    due = {each.skill.id for each in updates if not each.skill.fetch}
    for each in (each for each in stored if each.outcome in ("available", "conflict")):
        try:
            take_copy(engine, each.skill)
            due.add(each.skill.id)
        except SeaError as error:
            each.outcome, each.error = "failed", str(error)
    own.scan()
    left = [each for each in stored if each.skill.id not in due]
    return sorted([*left, *(_chosen(engine, own, list(due)) if due else ())], key=lambda it: it.id)


def _update_all(engine: Engine, own: Engine, updates: Sequence[Update], *, check: bool) -> None:
    by_source: dict[tuple[str, str | None], list[Update]] = {}
    for each in updates:
        key = same_place(_address(each.source)), each.source.ref
        by_source.setdefault(key, []).append(each)
    for done, group in enumerate(by_source.values()):
        engine.progress("Fetching", done, len(by_source))
        _update_from_one_source(engine, own, group, check=check)
    engine.progress("Fetching", len(by_source), len(by_source))


def _chosen(engine: Engine, own: Engine, names: Sequence[str]) -> list[Update]:
    """A skill that came in another's folder is updated with it."""
    # A database's current version comes before a copy here that is behind it.
    everywhere = engine.within(own.scope.but(local=False)).scan() if engine.shared else ()
    stored = {each.key: each for each in everywhere if each.fetch}
    skills = [each for each in all_skills(own.library) if each.key not in stored]
    with own.store.reading_all():
        sources = [(s, read_provenance(own.store.of(s))) for s in (*skills, *stored.values())]
    found = {skill.folder: Update(skill, source) for skill, source in sources if source}

    def outermost(folder: Path) -> Path:
        location = same_place(found[folder].source.location)
        around = (each for each in (*reversed(folder.parents), folder) if each in found)
        return next(f for f in around if same_place(found[f].source.location) == location)

    folders = [] if names else list(found)
    for name in names:
        matches = [folder for folder, each in found.items() if matches_id(name, each.skill.id)]
        if not matches:
            skill = engine.library.select([name])[0]
            if skill.folder not in found:
                raise SeaError(
                    f"{skill.id} was not installed by `sea add`, so it has no source to update "
                    "from. Nothing was updated."
                )
            matches = [skill.folder]
        folders += matches
    return sorted((found[each] for each in set(map(outermost, folders))), key=lambda it: it.id)


def _address(source: Provenance) -> str:
    return source.root if source.root and os.path.isdir(source.root) else source.location  # noqa: PTH112


def _source_of(provenance: Provenance) -> Source:
    """It is parsed again, since source.json may have been edited or cloned."""
    address = _address(provenance)
    if address == STARTERS.label:
        return STARTERS
    if Path(address).is_absolute() and not os.path.lexists(address):
        raise NotFoundError(f"{address} is gone. If it has moved, `sea add --replace` it there.")
    return parse_source(address, ref=provenance.ref)


def _update_from_one_source(
    engine: Engine, own: Engine, group: Sequence[Update], *, check: bool
) -> None:
    with ExitStack() as stack:
        try:
            if check:
                scratch = Path(stack.enter_context(TemporaryDirectory(prefix="sea-")))
            else:
                scratch = stack.enter_context(scratch_folder(engine.home))
            upstream = _Upstream(scratch, _source_of(group[0].source))
            if not check:  # only now, so that a slow fetch keeps no other command waiting
                own = stack.enter_context(changing_installed(engine))
            stage = None if check else stack.enter_context(adding.staging(own))
        except SeaError as error:
            for each in group:
                each.outcome, each.error = "failed", str(error)
            return
        for each in group:
            try:
                with storage_errors(each.skill.folder, "update"):
                    _Updater(own, upstream, each).run(stage)
            except SeaError as error:
                each.outcome, each.error = "failed", str(error)
    if changed := [added.skill.id for each in group for added in each.added]:
        engine.store.announce(changed)


class _Upstream:
    """One source, fetched once for all of its skills."""

    def __init__(self, scratch: Path, source: Source) -> None:
        self._scratch = scratch
        self.latest = fetch_into(self.new_folder(), source)
        self._commits: dict[str | None, Fetched | None] = {self.latest.commit: self.latest}

    def new_folder(self) -> Path:
        return Path(mkdtemp(dir=self._scratch))

    @cached_property
    def offers(self) -> Sequence[Offer]:
        return self.latest.searched().offers

    def at(self, commit: str) -> Fetched | None:
        if commit not in self._commits:
            self._commits[commit] = None
            with suppress(SeaError):  # the history may have been rewritten
                source = parse_source(self.latest.source.address, ref=commit)
                self._commits[commit] = fetch_into(self.new_folder(), source)
        return self._commits[commit]


class _Updater:
    def __init__(self, own: Engine, upstream: _Upstream, result: Update) -> None:
        self._own, self._upstream, self._result = own, upstream, result
        self._skill, self._entity = result.skill, own.store.of(result.skill)
        # Another command may have changed it during the fetch.
        self._source = read_provenance(self._entity) or result.source

    def run(self, stage: Path | None) -> None:
        """With no *stage*, only report."""
        result, place, root = self._result, self._skill.folder, self._own.home.skills
        if not self._skill.fetch and real(place) != real(root) / place.relative_to(root):
            raise SeaError(f"{place} is behind a link now, and SEA changes nothing behind one.")
        offer, pristine = self._offer(), self._upstream.new_folder() / "skill"
        new, shared = stage_offer(self._upstream.latest, offer, pristine)
        new = result.upstream = new.but(
            installed=self._source.installed, updated=self._source.updated
        )
        ours, theirs = fingerprints_of(place), installed_files(new)
        merge = Merge(place, pristine, self._base(ours, theirs), self._read_base)
        merge.run(ours, theirs)
        result.has_edits = ours != merge.base
        folder = self._own.home.backups / "conflicts" / folder_name(self._skill.id)
        folder /= merge.conflict_id
        merge.take_resolutions(folder)
        self._describe(merge, ours, theirs)
        if merge.conflicts:
            result.outcome = "conflict"
            if stage and any(each.marked for each in merge.conflicts.values()):
                self._own.home.backups.mkdir(mode=0o700, exist_ok=True)
                merge.write_conflicts(folder)
                result.conflict_folder = folder
            return
        if result.files:
            file = offer.skill.path.name
            text = merge.changes.get(file)
            data = text.data if text else (place / file).read_bytes()
            result.new = parse_skill(data, place / file, Origin("home"))
            self._check_name(result.new)
            result.outcome = "available"
        if stage is None:
            return
        self._keep_base(merge, ours, theirs)
        if result.new:
            self._install(merge, result.new, new, shared, Path(mkdtemp(dir=stage), "skill"), ours)
        elif new.but(commit=self._source.commit) != self._source:  # the file may be in git
            write_provenance(self._entity, new)
        shutil.rmtree(folder, ignore_errors=True)

    def _offer(self) -> Offer:
        """Find the skill where it was, or else follow a move or a new name."""
        latest, skill, source = self._upstream.latest, self._skill, self._source
        path = source.path
        if source.root and Path(source.location).is_relative_to(latest.root):
            path = Path(source.location, path).relative_to(latest.root).as_posix()
        there = latest.offer_at(path)
        if there and there.skill.id == skill.id:
            return there
        if not there and latest.has_skill_at(path):
            raise SeaError(f"Its SKILL.md in {source} cannot be loaded now. Try again later.")
        offers = self._upstream.offers
        if found := next((each for each in offers if each.skill.id == skill.id), there):
            return found
        installed = {each.id for each in all_skills(self._own.library)}
        others = [each for each in offers if each.skill.id not in installed]
        alike = [each for each in others if _shares_lines(skill, each.skill)]
        # The lines alone would take one skill for another that was made from the same template.
        renamed = [e for e in alike if e.skill.description == skill.description != ""]
        if len(renamed := renamed or self._rewritten_as(others)) == 1:
            return renamed[0]
        hint = did_you_mean(skill.id, (each.skill.id for each in others))
        if alike:
            hint = f" It may have become {series([each.skill.id for each in alike], 3)}."
        listing = command("add", latest.source.location, options="--list")
        raise NotFoundError(
            f"{latest.source.location} no longer has it.{hint} Your copy stays until you "
            f"`sea remove` it. See what you can add in its place with: {listing}"
        )

    def _rewritten_as(self, offers: Sequence[Offer]) -> list[Offer]:
        """Return those that are new since the installed commit, and mostly the skill's own text.

        A line that another skill had too is a template's, and says nothing.
        """
        old = self._upstream.at(self._source.commit) if offers and self._source.commit else None
        if not (old and (was := old.offer_at(self._source.path))):
            return []
        siblings = [each.skill for each in old.searched().offers if each.skill.id != was.skill.id]
        known, template = (
            {each.id for each in siblings},
            set[bytes]().union(*map(_lines_of, siblings)),
        )
        before = _lines_of(was.skill) - template

        def is_alike(offer: Offer) -> bool:
            after = _lines_of(offer.skill) - template
            shared, *wholes = (sum(map(len, each)) for each in (before & after, before, after))
            return shared >= max(_RENAMED_SIMILARITY * max(wholes), _LEAST_SHARED)

        return [each for each in offers if each.skill.id not in known and is_alike(each)]

    def _base(self, ours: Fingerprints, theirs: Fingerprints) -> Fingerprints:
        """Return the files as upstream had them when they were last taken."""
        if self._source.files is None:
            return self._unlisted_base(ours, theirs)
        base = installed_files(self._source)
        for skill in self._inner():  # each can be rolled back by itself
            source = read_provenance(self._own.store.of(skill))
            if source and source.files and _is_older(source, self._source):
                inside = f"{skill.folder.relative_to(self._skill.folder).as_posix()}/"
                base = {name: each for name, each in base.items() if not name.startswith(inside)}
                base |= {inside + name: each for name, each in installed_files(source).items()}
        return base

    def _inner(self) -> list[Skill]:
        skills = all_skills(self._own.library)
        return [each for each in skills if self._skill.folder in each.folder.parents]

    def _unlisted_base(self, ours: Fingerprints, theirs: Fingerprints) -> Fingerprints:
        """Earlier releases kept one digest of all the files. Look for files that have it."""
        file, versions = self._skill.path.name, self._entity.versions
        added = [v for v in self._entity.history().versions if v.source in ("add", "initial")]
        texts = [
            {file: Fingerprint(hashlib.sha256(data).hexdigest())}
            for data in map(versions.stored, reversed(added))
            if data is not None
        ]

        def candidates() -> Iterator[Fingerprints]:
            yield from (ours, theirs)
            both = {name: each for name, each in ours.items() if name in theirs}
            for files in ours, both, theirs, {name: theirs[name] for name in both}:
                yield from (files | text for text in texts)
            yield from map(fingerprints_of, self._as_committed)

        found = (each for each in candidates() if digest_of(each) == self._source.digest)
        # Failing that, any other file that differs is a conflict, and none is deleted.
        return next(found, texts[0] if texts else {})

    @cached_property
    def _as_committed(self) -> list[Path]:
        """Copies from the installed commit: with shared files, and without, as once installed."""
        old = self._upstream.at(self._source.commit) if self._source.commit else None
        offer = old.offer_at(self._source.path) if old else None
        if not (old and offer):
            return []
        folder = self._upstream.new_folder()
        stage_offer(old, offer, folder / "whole")
        copy_skill(offer.skill.folder, folder / "bare", source=old.root)
        return [folder / "whole", folder / "bare"]

    def _read_base(self, name: str, file: Fingerprint) -> bytes | None:
        """A cloned home has no versions, so the commit is fetched as a last resort."""
        with suppress(SeaError):
            return self._entity.versions.content(name, File("file", file.sha256))
        for entity in map(self._own.store.of, (self._skill, *self._inner())):
            for version in entity.history().versions:
                is_it = version.hash == short_hash(file.sha256)
                if is_it and (data := entity.versions.stored(version)):
                    return data
        copies = (folder / name for folder in self._as_committed if (folder / name).is_file())
        texts = (each.read_bytes() for each in copies)
        return next((it for it in texts if hashlib.sha256(it).hexdigest() == file.sha256), None)

    def _keep_base(self, merge: Merge, ours: Fingerprints, theirs: Fingerprints) -> None:
        """Store upstream's side of each edited file, as the base of the next merge."""
        edited = {
            name: File("file", each.sha256)
            for name, each in theirs.items()
            if ours.get(name) not in (merge.base.get(name), each)
        }
        keep_contents(self._entity, merge.theirs, edited)

    def _describe(self, merge: Merge, ours: Fingerprints, theirs: Fingerprints) -> None:
        result = self._result
        result.conflicts = {name: each.reason for name, each in merge.conflicts.items()}
        for name, new in sorted(merge.changes.items()):
            old = None
            if name in ours and name not in merge.conflicts:
                old = FileContent((merge.ours / name).read_bytes(), ours[name].runs)
            if old == new or name in merge.conflicts:
                continue
            result.files[name] = "changed" if old and new else "added" if new else "deleted"
            result.diff += _diff(name, old, new)
            if new and _is_script(name, new):
                result.scripts.append(name)
        result.scripts += [
            name
            for name in merge.conflicts.keys() & theirs.keys()
            if _is_script(name, FileContent((merge.theirs / name).read_bytes(), theirs[name].runs))
        ]

    def _check_name(self, new: Skill) -> None:
        for other in all_skills(self._own.library):
            is_itself = other.folder == new.folder or other.key == self._skill.key
            if other.id == new.id and not is_itself:
                raise ConflictError(
                    f"Upstream renamed it to {new.id}, and {other.folder} has that name. "
                    "Remove one of the two."
                )

    def _install(
        self,
        merge: Merge,
        skill: Skill,
        new: Provenance,
        shared: SharedFiles,
        staged: Path,
        ours: Fingerprints,
    ) -> None:
        merge.write(staged)
        inner = [
            each
            for each in adding.inner_skills(staged, skill.folder, skill.id)
            if (merge.theirs / each.path.relative_to(skill.folder)).exists()  # not the user's own
        ]
        plan = Plan(
            skill=skill,
            staged=staged,
            provenance=new,
            earlier=self._source,
            occupant=self._skill,
            present_digest=digest_of(ours),
            is_update=True,
            shared=shared,
            inner=inner,
            keeps_edits=True,
            has_inner=bool(inner or self._inner()),
        )
        displaced = adding.displaced_by(self._own, plan, [plan], replace=False)
        if fingerprints_of(skill.folder) != ours:
            raise ConflictError(f"{skill.folder} changed meanwhile. Try again.")
        added = adding.install(self._own, plan, displaced)
        # The outer skill is not named if only those in its folder have changed.
        folders = [each.folder for each in inner]
        paths = (skill.folder / name for name in self._result.files)
        is_changed = any(set(path.parents).isdisjoint(folders) for path in paths)
        changed = [each for each in added if each.outcome != "unchanged"]
        self._result.added = changed if is_changed else changed[1:] or changed
        self._result.outcome = "updated"


def _is_older(inner: Provenance, outer: Provenance) -> bool:
    first, second = (each.updated or each.installed or EPOCH for each in (inner, outer))
    return inner.location == outer.location and first < second


def _shares_lines(old: Skill, new: Skill) -> bool:
    before, after = (each.read_bytes().splitlines() for each in (old, new))
    return SequenceMatcher(None, before, after).quick_ratio() >= _RENAMED_SIMILARITY


def _lines_of(skill: Skill) -> set[bytes]:
    return set(map(bytes.strip, skill.read_bytes().splitlines()))


def _is_script(name: str, content: FileContent) -> bool:
    path = PurePosixPath(name.lower())
    by_place = not _SCRIPT_FOLDERS.isdisjoint(path.parts[:-1]) and path.suffix != ".md"
    by_type = path.suffix[1:] in _SCRIPT_TYPES or content.data.startswith(b"#!")
    return content.runs or by_place or by_type


def _diff(name: str, old: FileContent | None, new: FileContent | None) -> Sequence[str]:
    labels = [
        f"{name} ({side}{', executable' * each.runs if each else ', absent'})"
        for side, each in (("before", old), ("after", new))
    ]
    before, after = (each.data if each else b"" for each in (old, new))
    lines = diff_lines(before, after, *labels) if all(map(is_comparable, (before, after))) else ()
    return lines or (f"--- {labels[0]}", f"+++ {labels[1]}")


def _assess(engine: Engine, updates: Sequence[Update]) -> None:
    """Index the new texts, and find what they do to routing. A failure is only a warning."""
    added = [each for done in updates for each in done.added]
    if not added:
        return
    results = {each.added.skill.key: each for each in adding.post_install(engine, added)}
    changes = [Change("changed", each.skill.id, each.skill.key, each.version) for each in added]
    impacts: dict[str, Impact] = {}
    for start in range(0, len(changes), MOST_AT_ONCE):
        impacts |= record_impacts(engine, changes[start : start + MOST_AT_ONCE])
    for done in updates:
        keys = [each.skill.key for each in done.added]
        done.results = [results[key] for key in keys]
        for key in keys:
            if (impact := impacts.get(key)) and (impact.own_examples or impact.shifts):
                done.impacts.append(impact)
            done.impacts += filter(None, [topic_impact(engine, key, results[key].overlaps)])
