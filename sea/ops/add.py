"""Installing skills into <home>/skills, each by one atomic rename, then enriching and indexing."""

from __future__ import annotations

import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from dataclasses import replace as with_fields
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from sea.errors import ConflictError, LimitError, SeaError, StorageError, UsageError
from sea.hosts.surroundings import Root
from sea.memory.references import missing_for
from sea.ops.copying import (
    Fingerprint,
    Fingerprints,
    SharedFiles,
    copy_shared_files,
    copy_skill,
    digest_of,
    fingerprints_of,
)
from sea.ops.enrich import EnrichResult, enrich, is_thin
from sea.ops.fetch import Fetched, Offer
from sea.ops.installed import all_skills, changing_installed, former_place, place_of, put_back
from sea.ops.sources import same_place
from sea.routing.overlap import rivals_of
from sea.skills.discovery import ResolvedRoot, walk_root
from sea.skills.library import Library
from sea.skills.reader import parse_skill
from sea.skills.skill import Origin, Skill, read_skill_file
from sea.store.metadata import Provenance, change_provenance, read_provenance, write_provenance
from sea.store.names import folder_name
from sea.store.recording import write_version
from sea.store.store import TrashItem
from sea.store.stored import now
from sea.text.files import real, storage_errors

if TYPE_CHECKING:
    from sea.engine import Engine

log = logging.getLogger(__name__)

_STAGE = ".incoming"  # hidden from scans, and on the skills' disk so that a rename works


@dataclass(frozen=True, slots=True)
class Added:
    skill: Skill
    outcome: Literal["installed", "updated", "replaced", "unchanged"]
    version: str | None
    provenance: Provenance
    trashed: TrashItem | None = None
    shared: SharedFiles = field(default_factory=SharedFiles)
    within: str | None = None  # the skill in whose folder it came


@dataclass(frozen=True, slots=True)
class Plan:
    skill: Skill  # as it will be once installed
    staged: Path
    provenance: Provenance
    earlier: Provenance | None  # of what is in its place
    occupant: Skill | None
    present_digest: str | None  # None if its place is empty
    is_update: bool
    shared: SharedFiles
    inner: Sequence[Skill]  # the skills in its folder, which go live with it
    keeps_edits: bool = False  # *staged* is a merge, and *provenance* describes its upstream side
    has_inner: bool = False  # skills in its folder, before or after


def add(
    engine: Engine, fetched: Fetched, offers: Sequence[Offer], *, replace: bool = False
) -> list[Added]:
    """Install or update *offers*. If one would overwrite another's skill unasked, do none."""
    with changing_installed(engine) as own, staging(own) as stage:
        plans: list[Plan] = []
        for offer in sorted(offers, key=lambda each: len(each.skill.folder.parts)):
            if not any(skill.id == offer.skill.id for plan in plans for skill in plan.inner):
                plans.append(_plan(own, fetched, offer, stage / str(len(plans))))
        plans.sort(key=lambda plan: plan.skill.id)
        for plan in [] if replace else plans:
            _check_place_is_free(plan)
        displaced = [displaced_by(own, plan, plans, replace=replace) for plan in plans]
        added = []
        for done, (plan, others) in enumerate(zip(plans, displaced, strict=True), start=1):
            added += install(own, plan, others)
            engine.progress("Installing", done, len(plans))
    if changed := [each.skill.id for each in added if each.outcome != "unchanged"]:
        engine.store.announce(changed)
    return added


@contextmanager
def staging(own: Engine) -> Iterator[Path]:
    root = own.home.skills
    stage = root / _STAGE
    if stage.exists():  # an install was killed
        _put_back(own)
        shutil.rmtree(stage, ignore_errors=True)
    try:
        with storage_errors(root):
            stage.mkdir()
            yield stage
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _put_back(own: Engine) -> None:
    """Restore a skill that went to the trash just before its successor would have gone live."""
    for item in own.store.trash.items()[:1]:
        label = item.label
        is_missing = all(each.id != label.skill for each in all_skills(own.library))
        place = former_place(item, own.home.skills)
        if label.cause == "replaced" and is_missing and not os.path.lexists(place):
            put_back(own, item, place)
            own.record()
            log.warning("Put %s back, since its update had been stopped.", label.skill)


def stage_offer(fetched: Fetched, offer: Offer, staged: Path) -> tuple[Provenance, SharedFiles]:
    """Copy *offer* to *staged*, as it would be installed."""
    with storage_errors(offer.skill.folder, "copy"):
        copy_skill(offer.skill.folder, staged, source=fetched.root)
        shared = copy_shared_files(offer.skill.folder, staged, source=fetched.root)
        files = fingerprints_of(staged)
    source = fetched.source
    # A folder is one source however it is reached: by itself, or as one of a collection.
    is_folder = not (source.is_git or source.is_archive or source.label)
    location, path = (offer.skill.folder, "") if is_folder else (source.location, offer.path)
    provenance = Provenance(
        location=str(location),
        path=path,
        ref=source.ref,
        commit=fetched.commit,
        digest=digest_of(files),
        files={name: str(each) for name, each in files.items()},
        root=str(fetched.root) if is_folder else None,
        installed=now(),
    )
    return provenance, shared


def installed_files(provenance: Provenance, inside: str = "") -> Fingerprints:
    """Return the files as they were installed, or those in the folder *inside*."""
    prefix = f"{inside}/" if inside else ""
    return {
        name.removeprefix(prefix): Fingerprint.parse(text)
        for name, text in (provenance.files or {}).items()
        if name.startswith(prefix)
    }


def _plan(own: Engine, fetched: Fetched, offer: Offer, staged: Path) -> Plan:
    if real(offer.skill.folder).is_relative_to(real(own.home.skills)):
        raise UsageError(
            f"{offer.skill.folder} is in {own.home.skills}, so it is installed already."
        )
    provenance, shared = stage_offer(fetched, offer, staged)
    file = offer.skill.path.name
    place, occupant = _place_for(own, offer.skill.id)
    earlier = read_provenance(own.store.of(occupant)) if occupant else None
    return Plan(
        skill=parse_skill((staged / file).read_bytes(), place / file, Origin("home")),
        staged=staged,
        provenance=provenance,
        earlier=earlier,
        occupant=occupant,
        present_digest=digest_of(place) if os.path.lexists(place) else None,
        is_update=earlier is not None and _same_source(earlier, provenance, fetched),
        shared=shared,
        inner=inner_skills(staged, place, offer.skill.id),
    )


def inner_skills(staged: Path, place: Path, outer_id: str) -> list[Skill]:
    """Return the other skills that a scan will find once *staged* is at *place*."""
    found = walk_root(ResolvedRoot(Root(staged, "home"), str(real(staged)), Origin("home"))).stamps
    skills: dict[str, Skill] = {}
    for file in sorted(found):
        with suppress(StorageError, LimitError):  # the search of the source has warned of it
            data = read_skill_file(file.path)
            skill = parse_skill(data, place.joinpath(*file.parts), Origin("home"))
            if skill.folder != place and skill.id != outer_id:
                skills.setdefault(skill.id, skill)
    return list(skills.values())


def displaced_by(
    own: Engine, plan: Plan, plans: Sequence[Plan], *, replace: bool
) -> dict[str, Skill]:
    """Return the installed skills that have the name of one inside the new folder."""
    ids = {skill.id for skill in plan.inner} - {each.skill.id for each in plans}
    others = {
        skill.id: skill
        for skill in all_skills(own.library)
        if skill.id in ids and not any(each.skill.folder in skill.path.parents for each in plans)
    }
    for skill in [] if replace else others.values():
        earlier = read_provenance(own.store.of(skill))
        if not (earlier and same_place(earlier.location) == same_place(plan.provenance.location)):
            raise _taken(skill.folder, earlier)
    return others


def _same_source(earlier: Provenance, new: Provenance, fetched: Fetched) -> bool:
    """A new path counts as a move, unless the source still has a skill at the old one."""
    if same_place(earlier.location) != same_place(new.location):
        return False
    return earlier.path == new.path or not fetched.has_skill_at(earlier.path)


def _place_for(own: Engine, skill_id: str) -> tuple[Path, Skill | None]:
    """Return the folder that the skill goes into, and the skill that is there now."""
    root, skills = own.home.skills, all_skills(own.library)
    place = root / folder_name(skill_id)
    for skill in skills:
        if skill.id == skill_id:
            place = place_of(skill.path, root, own.library)
            if place == skill.path:
                raise ConflictError(
                    f"{place} has that name. Remove it first: sea remove {skill_id}"
                )
            return place, skill
    inside = [skill for skill in skills if place in skill.path.parents]
    if any(skill.folder != place for skill in inside):
        raise ConflictError(f"{place} is a folder of other skills. Rename it, then try again.")
    return place, next(iter(inside), None)


def _check_place_is_free(plan: Plan) -> None:
    if plan.present_digest not in (None, plan.provenance.digest) and not plan.is_update:
        raise _taken(plan.skill.folder, plan.earlier)


def _taken(folder: Path, earlier: Provenance | None) -> ConflictError:
    whence = f"came from {earlier}" if earlier else "was not put there by `sea add`"
    return ConflictError(
        f"{folder} is there already, and {whence}. Nothing was installed. "
        "With --replace, it goes to the trash and the new one takes its place."
    )


def install(own: Engine, plan: Plan, displaced: dict[str, Skill]) -> list[Added]:
    outer = with_fields(_install(own, plan), shared=plan.shared)
    added = [outer]
    for skill in plan.inner:
        entity, trashed = own.store.of(skill), None
        earlier = read_provenance(entity)
        if other := displaced.get(skill.id):
            place = place_of(other.path, own.home.skills, own.library)
            trashed = own.store.trash.put(place, other.id, "replaced", earlier)
        inside = skill.folder.relative_to(plan.skill.folder)
        files = installed_files(outer.provenance, inside.as_posix())
        provenance = outer.provenance.but(
            path=Path(outer.provenance.path, inside).as_posix(),
            digest=digest_of(files),
            files={name: str(each) for name, each in files.items()},
        )
        outcome = "replaced" if trashed else outer.outcome
        if plan.keeps_edits and earlier and earlier.digest == provenance.digest and not trashed:
            outcome = "unchanged"
        (write_provenance if outcome == "unchanged" else change_provenance)(entity, provenance)
        version = entity.history().current_version if outcome == "unchanged" else None
        version = version or _record(own, plan, skill, provenance)
        added.append(Added(skill, outcome, version, provenance, trashed, within=plan.skill.id))
    return added


def _record(own: Engine, plan: Plan, skill: Skill, provenance: Provenance) -> str:
    entity, data = own.store.of(skill), skill.read_bytes()
    at = f" at {provenance.commit[:10]}" if provenance.commit else ""
    changes = f"{'Updated' if plan.is_update else 'Added'} from {provenance}{at}"
    source = "update" if plan.keeps_edits else "add"
    made = write_version(entity, skill.path, data, source=source, changes=changes, expected=data)
    return made.version


def _install(own: Engine, plan: Plan) -> Added:
    skill, provenance = plan.skill, plan.provenance
    if plan.earlier and plan.is_update:
        # Only nested skills need the time, and it would conflict between clones of a home.
        updated = now() if plan.inner or plan.has_inner else plan.earlier.updated
        provenance = provenance.but(installed=plan.earlier.installed, updated=updated)
    if plan.present_digest == provenance.digest:
        entity = own.store.of(plan.occupant or skill)
        if plan.earlier and plan.is_update:  # the same files may have come from a later commit
            write_provenance(entity, provenance.but(updated=plan.earlier.updated))
        return Added(skill, "unchanged", entity.history().current_version, provenance)
    trashed = _swap_in(own, plan, provenance)
    version = _record(own, plan, skill, provenance)
    if trashed is None:
        return Added(skill, "installed", version, provenance)
    was_edited = plan.earlier and plan.earlier.digest != plan.present_digest
    if was_edited and plan.is_update and not plan.keeps_edits:
        log.warning("%s had been edited here. Those edits are kept in %s.", skill.id, trashed.where)
    return Added(skill, "updated" if plan.is_update else "replaced", version, provenance, trashed)


def _swap_in(own: Engine, plan: Plan, provenance: Provenance) -> TrashItem | None:
    place, trash, trashed = plan.skill.folder, own.store.trash, None
    if plan.present_digest is not None:
        skill_id = (plan.occupant or plan.skill).id
        successor = digest_of(plan.staged) if plan.is_update and plan.has_inner else ""
        trashed = trash.put(place, skill_id, "replaced", plan.earlier, successor)
    entity = own.store.of(plan.skill)
    try:
        # Written before the rename, so that a kill never leaves a wrong or missing source.
        change_provenance(entity, provenance)
        plan.staged.rename(place)
    except BaseException:
        if not os.path.lexists(place):
            if trashed:
                trash.take_out(trashed, place)
            write_provenance(entity, plan.earlier)
        raise
    return trashed


@dataclass(frozen=True, slots=True)
class PostInstall:
    added: Added
    enriched: EnrichResult | None = None
    overlaps: Sequence[Skill] = ()
    missing: Sequence[str] = ()  # what it requires, and the library lacks

    def to_dict(self) -> dict[str, object]:
        added = self.added
        return {
            "skill": added.skill.id,
            "outcome": added.outcome,
            "version": added.version,
            "path": str(added.skill.path),
            "source": added.provenance.to_dict("location", "path", "ref", "commit"),
            "trashed": added.trashed and added.trashed.to_dict(),
            "enrichment": self.enriched and self.enriched.to_dict(),
            "overlaps": [skill.id for skill in self.overlaps],
            "missing": list(self.missing),
            "within": added.within,
            "shared_files": added.shared.copied,
            "missing_files": added.shared.missing(added.skill.folder),
        }


def post_install(engine: Engine, added: Sequence[Added]) -> list[PostInstall]:
    """Enrich and index the new skills, and find overlaps. A failure here is only a warning."""
    new = [each.skill for each in added if each.outcome != "unchanged"]
    library = engine.scan()
    _warn_of_names(library, new)
    if new and all(root.path != engine.home.skills for root in library.roots):
        log.warning("%s is not searched while --skills or SEA_SKILLS is set.", engine.home.skills)
    enriched = _enriched(engine, new)
    overlaps = _overlaps(engine, new) if new else {}
    return [
        PostInstall(
            each,
            enriched.get(each.skill.key),
            overlaps.get(each.skill.key, ()),
            missing_for(each.skill, library),
        )
        for each in added
    ]


def _warn_of_names(library: Library, new: Sequence[Skill]) -> None:
    paths, ids = {skill.path for skill in new}, {skill.id for skill in new}
    for absent in library.left_out:
        if absent.path in paths or absent.id in ids:
            log.warning("%s %s", absent.path, absent.reason)
    for problem in library.warnings:
        if problem.path in paths:
            log.warning("%s %s", problem.path, problem.message)


def _enriched(engine: Engine, new: Sequence[Skill]) -> dict[str, EnrichResult]:
    settings, outcomes = engine.settings, {}
    if not (settings.procedural.enabled and settings.procedural.enrich_on_install):
        return {}
    if settings.judge.backend == "off":  # the advice to set one is worth giving only for these
        new = [skill for skill in new if is_thin(engine, skill)]
    try:
        for outcome in enrich(engine, new):
            outcomes[outcome.skill.key] = outcome
    except SeaError as error:
        log.warning(
            "The install is complete. Triggers are still to be written, which `sea enrich` does "
            "later. %s",
            error,
        )
    return outcomes


def _overlaps(engine: Engine, new: Sequence[Skill]) -> dict[str, list[Skill]]:
    try:
        engine.refresh(record=True)
    except SeaError as error:
        log.warning("%s The install is complete, but overlaps were not looked for.", error)
        return {}
    router = engine.router()
    keys = {skill.key for skill in new}
    return {
        key: [each.rival for each in rivals_of(router, key) if each.rival.key not in keys]
        for key in keys
        if key in router.index.rows  # or another skill of its name hides it here
    }
