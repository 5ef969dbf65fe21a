"""The library of a machine whose store is shared: its own folders, and the store's versions."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar
from weakref import WeakKeyDictionary

import msgspec
from msgspec import structs

from sea.config import SkillSettings
from sea.errors import LimitError, StorageError, UnreachableError
from sea.hosts.surroundings import FoundSkill, Root
from sea.skills.discovery import plan_search
from sea.skills.lessons import read_inside, saved_examples
from sea.skills.library import LeftOut, Library, Problem, ScannedRoot, matches_id
from sea.skills.profile import PROFILE_VERSION
from sea.skills.reader import (
    POLICY_FILE,
    READER_VERSION,
    as_name,
    forbids_implicit_use,
    parse_skill,
)
from sea.skills.scope import Scope
from sea.skills.skill import Origin, Skill, read_skill_file
from sea.store.home import Home
from sea.store.published import Published, SharedLibrary, is_shared
from sea.store.versions import short_hash
from sea.text.files import real
from sea.text.skill_folder import name_by_path

_Item = TypeVar("_Item")
_HOME = Origin("home")
_HOST_FOLDER = re.compile(r"/\.[^/]+/(skills|commands)/")
_FETCHED_AT_ONCE = 200  # more folders than this are written out by a job, or on first use
_ROWS_A_READ = 1000


class _Parsed(msgspec.Struct, array_like=True):
    """All of a `Skill` that comes from its files, so that a new server parses none."""

    sha256: str
    description: str
    details: bytes
    automatic: bool
    aliases: tuple[str, ...]
    host_acts: bool
    paths: tuple[str, ...]


class SharedSkills:
    """Shared by all scopes and threads."""

    def __init__(self, home: Home, stored: SharedLibrary) -> None:
        self._home, self._stored = home, stored
        self._skills: dict[str, tuple[Published, Skill | LeftOut]] = {}  # by key
        self._libraries: WeakKeyDictionary[Library, Library] = WeakKeyDictionary()  # by the scan
        self._remembered: set[bytes] = set()
        self.lacks_folders = False

    def over(self, scanned: Library, scope: Scope, settings: SkillSettings) -> Library:
        """Put the store's current versions in place of this machine's, and add those it lacks.

        Return the same object as last time, if nothing has changed.
        """
        last = self._libraries.get(scanned)
        own = last.own if last else _with_shared_origins(scanned, scope)
        if scope.local:
            self._libraries[scanned] = last or own
            return own
        published = self._stored.published()
        behind = {s.key: s for s in own if _is_behind(s, published.get(s.key))}
        search = plan_search(self._home, scope, ())
        taken = {s.id for s in own} | {e.id for e in own.left_out if e.cause == "refused"}
        wanted = [published[key] for key in behind if published[key].version]
        # Sorted, so that the home's skill wins over a host's. A host gets no other host's.
        for each in sorted(published.values(), key=lambda each: bool(each.origin)):
            if each.version and each.id not in taken and not (search.host and each.origin):
                taken.add(each.id)
                if not any(matches_id(pattern, each.id) for pattern in settings.exclude):
                    wanted.append(each)
        skills: dict[str, Skill | None] = {s.key: None if s.key in behind else s for s in own}
        left_out = [
            LeftOut(skill.id, skill.path, "superseded", published[key].difference, skill)
            for key, skill in behind.items()
        ]
        for found in self._load(wanted):
            if isinstance(found, LeftOut):
                left_out.append(found)
            elif search.host and (cause := search.refusal(search.host, self._as_found(found))):
                reason = f"is not offered by {search.host} ({cause.rstrip('.')})."
                left_out.append(LeftOut(found.id, found.path, "refused", reason, found))
            else:
                skills[found.key] = found
        offered, absent = tuple(filter(None, skills.values())), (*own.left_out, *left_out)
        if last and last.local and (last.skills, last.left_out) == (offered, absent):
            return last
        problems = (Problem(each.path, each.reason) for each in left_out if each.cause != "refused")
        library = self._libraries[scanned] = Library(
            skills=offered,
            warnings=(*own.warnings, *problems),
            left_out=absent,
            roots=(*own.roots, ScannedRoot(self._stored.root, _HOME, exists=True, complete=False)),
            walked=own.walked,
            local=own,
        )
        return library

    def remember(self, skills: Iterable[Skill]) -> None:
        """Store what was parsed here, of those *skills* that are the current version."""
        published = self._stored.published()
        current = ((s, published.get(s.key)) for s in skills)
        self._save([(each, s) for s, each in current if each and _is_current(s, each)])

    def fetch_all(self, between_steps: Callable[[], object]) -> None:
        """Write out every folder, so that an outage costs no skill."""
        self.lacks_folders = False
        lacking = self._stored.lacking(each for each, _ in list(self._skills.values()))
        try:
            for some in _batches(lacking, _FETCHED_AT_ONCE):
                between_steps()
                self._stored.fetch(some)
        except UnreachableError:
            self.lacks_folders = True

    def _load(self, wanted: Sequence[Published]) -> Iterator[Skill | LeftOut]:
        known = self._skills
        new = [e for e in wanted if e.key not in known or not _is_same(known[e.key][0], e)]
        # During an outage the versions that were loaded before stay in use.
        with suppress(UnreachableError):
            if new:
                self._stored.sweep()
            if len(lacking := self._stored.lacking(new) if new else ()) > _FETCHED_AT_ONCE:
                self.lacks_folders = True
            else:
                self._stored.fetch(lacking)
            for some in _batches(new, _ROWS_A_READ):
                self._read(some)
        return (known[each.key][1] for each in wanted if each.key in known)

    def _read(self, skills: Sequence[Published]) -> None:
        keys, decoder, unparsed = (
            list(map(_key, skills)),
            msgspec.msgpack.Decoder(tuple[_Parsed, bool]),
            [],
        )
        stored = self._stored.cache.get(keys)
        for each, key in zip(skills, keys, strict=True):
            try:
                parsed, has_lessons = decoder.decode(stored.get(key, b""))
            except msgspec.MsgspecError:
                unparsed.append(each)
            else:
                if has_lessons:  # routing reads them from its folder
                    self._stored.fetch([each])
                self._skills[each.key] = each, self._skill(each, parsed)
        self._stored.fetch(unparsed)
        found = [(each, self._parse(each)) for each in unparsed]
        self._skills |= {pair[0].key: pair for pair in found}
        self._save([(each, skill) for each, skill in found if isinstance(skill, Skill)])

    def _parse(self, published: Published) -> Skill | LeftOut:
        path = self._stored.path_of(published)
        try:
            skill = parse_skill(read_skill_file(path), path, _HOME)
            policy = read_inside(real(path.parent), "/".join(POLICY_FILE))
        except (StorageError, LimitError) as error:
            return LeftOut(published.id, path, "broken", str(error).removeprefix(f"{path} "))
        is_manual = not skill.automatic or (policy and forbids_implicit_use(policy)[0])
        aliases = tuple({skill.id, as_name(name_by_path(path))} - {published.id})
        skill = replace(skill, automatic=not is_manual, aliases=aliases)
        return self._skill(published, _parsed(skill))

    def _skill(self, published: Published, parsed: _Parsed) -> Skill:
        path = self._stored.path_of(published)
        return Skill(
            id=published.id,
            origin=Origin.of(published.origin),
            path=path,
            real_path=path,
            host_name=published.id,
            fetch=partial(self._stored.fetch, (published,)),
            **structs.asdict(parsed),
        )

    def _save(self, skills: Sequence[tuple[Published, Skill]]) -> None:
        by_key = {_key(each): skill for each, skill in skills}
        for keys in _batches(sorted(by_key.keys() - self._remembered), _ROWS_A_READ):
            rows = {}
            for key in set(keys) - self._stored.cache.present(keys):
                with suppress(UnicodeError):  # each machine then parses it
                    row = _parsed(by_key[key]), bool(saved_examples(by_key[key]))
                    rows[key] = msgspec.msgpack.encode(row)
            if self._stored.cache.put(rows):
                self._remembered.update(keys)

    def _as_found(self, skill: Skill) -> FoundSkill:
        root = Root(self._stored.root, "home")
        return FoundSkill(skill.id, skill.path, skill.fields, root, str(skill.path))


def shared_origin(origin: Origin, path: Path, scope: Scope) -> Origin:
    """A folder that the user names is shared like the home's, and not known by its path."""
    is_named = origin.kind == "root" or (
        origin.kind == "project" and scope.roots and not _HOST_FOLDER.search(f"{path.as_posix()}/")
    )
    return _HOME if is_named else origin


def _with_shared_origins(library: Library, scope: Scope) -> Library:
    def moved(skill: Skill) -> Skill:
        origin = shared_origin(skill.origin, skill.path, scope)
        return skill if origin is skill.origin else replace(skill, origin=origin)

    return replace(
        library,
        skills=tuple(map(moved, library.skills)),
        left_out=tuple(
            structs.replace(e, skill=e.skill and moved(e.skill)) for e in library.left_out
        ),
        roots=tuple(
            structs.replace(r, origin=shared_origin(r.origin, r.path, scope)) for r in library.roots
        ),
    )


def _is_current(skill: Skill, published: Published) -> bool:
    copy = published.copies.get(str(skill.path))
    return copy is not None and copy.hash == short_hash(skill.sha256) and published.is_in(copy)


def _is_behind(skill: Skill, published: Published | None) -> bool:
    """Say whether the store has replaced this copy. An edit that awaits recording is ahead."""
    if published is None or not is_shared(published.origin) or not published.texts:
        return False
    text, copy = short_hash(skill.sha256), published.copies.get(str(skill.path))
    if copy is None:
        return bool(published.version) and text != published.hash and text in published.texts
    return text == copy.hash and not _is_current(skill, published)


def _is_same(one: Published, other: Published) -> bool:
    return one is other or (one.digest, one.version) == (other.digest, other.version)


def _key(published: Published) -> bytes:
    made_from = f"{READER_VERSION} {PROFILE_VERSION} {published.digest}"
    return hashlib.sha256(made_from.encode()).digest()[:16] + b"p"


def _parsed(skill: Skill) -> _Parsed:
    return _Parsed(*(getattr(skill, name) for name in _Parsed.__struct_fields__))


def _batches(items: Sequence[_Item], size: int) -> Iterator[Sequence[_Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))
