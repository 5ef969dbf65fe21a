"""`sea doctor`: the checks of the set-up (model, index, daemon, hooks, judge), and the report.

Each check yields a finding, or a few words on what works.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from sea.config import RoutingSettings
from sea.engine import Engine
from sea.errors import SeaError, StorageError
from sea.hosts.registry import AGENT_HOSTS
from sea.index.library import LibraryIndex
from sea.models.chat import Question, object_schema
from sea.models.embedder import open_embedder
from sea.ops.connect_check import check_connections, is_present
from sea.ops.daemon_client import DaemonClient
from sea.ops.offline_router import OfflineRouting, library_at
from sea.ops.skill_checks import (
    Finding,
    check_description,
    check_duplicates,
    check_files,
    check_lengths,
    check_links,
    check_listings,
    check_topics,
    check_triggers,
    worst_first,
)
from sea.ops.usage import library_warnings
from sea.ops.wording import Fix, command
from sea.phrases import series
from sea.routing.judge_stats import judge_status
from sea.routing.router import Router
from sea.skills.library import Library
from sea.skills.scope import PathLike
from sea.skills.skill import Skill
from sea.store.overrides import Overrides

_RECENT = timedelta(days=1)
_PING = Question(
    'Answer with the JSON object {"ok": true}.', {}, object_schema(ok={"type": "boolean"})
)


Results = Iterator[Finding | str]


@dataclass(frozen=True, slots=True)
class DoctorReport:
    skills: int
    sound: tuple[str, ...]  # the parts of the set-up that work, each in a few words
    findings: tuple[Finding, ...]  # worst first

    @property
    def has_errors(self) -> bool:
        return any(each.severity == "error" for each in self.findings)


def examine(engine: Engine, path: PathLike | None = None) -> DoctorReport:
    """Check everything, or with *path* only the skills there and the model that judges them."""
    checks = [_check_model, _check_index, _check_hooks, _check_daemon, _check_judge]
    results = [each for check in ([_check_model] if path else checks) for each in check(engine)]
    sound = tuple(each for each in results if isinstance(each, str))
    findings = [each for each in results if isinstance(each, Finding)]
    if path is None:
        library = engine.library
        findings += library_findings(engine)
    else:
        library, offline = library_at(engine, path), OfflineRouting(engine, RoutingSettings())
        findings += check_listings(engine, library)
        findings += check_lengths(engine, library)
        findings += _check_library(engine, library, offline.index(library.skills, {}))
    return DoctorReport(len(library.skills), sound, tuple(worst_first(findings)))


def library_findings(engine: Engine) -> list[Finding]:
    """Check the skills alone. It reads and routes for each, so cache the result."""
    index = engine.router().index
    library = replace(engine.library, warnings=library_warnings(engine))
    findings = _check_library(engine, library, index)
    return worst_first([*check_listings(engine), *check_lengths(engine), *findings])


def check_skill(router: Router, skill: Skill, overrides: Overrides) -> Iterator[Finding]:
    try:
        body = skill.body()
    except StorageError:  # it was deleted or is being saved, and the next scan will say so
        return
    yield from check_links(skill, body)
    if skill.automatic:
        yield from check_description(skill, overrides, body)
        yield from check_topics(skill, overrides)
        yield from check_triggers(router, skill, overrides)


def _check_library(engine: Engine, library: Library, index: LibraryIndex) -> Iterator[Finding]:
    router = OfflineRouting(engine, RoutingSettings()).router(index)
    yield from check_files(library)
    yield from check_duplicates(router, engine.progress)
    for done, (skill, overrides) in enumerate(zip(index.skills, index.overrides, strict=True), 1):
        engine.progress("Checking skills", done, len(index.skills))
        yield from check_skill(router, skill, overrides)


def _check_model(engine: Engine) -> Results:
    settings, vectors = engine.settings.embedding, engine.vectors
    try:
        # Opening it again gives the cause, which the first attempt only logged.
        embedder = vectors.embedder if vectors else open_embedder(settings, download=False)
        if embedder:
            embedder.embed("a test of the model")
    except SeaError as error:
        problem = "The embedding model does not work, so routing is by keywords alone."
        yield Finding("error", "model", problem, Fix(str(error)))
    else:
        yield f"model {embedder.name}" if embedder else "no model, as configured"


def _check_index(engine: Engine) -> Results:
    router, home = engine.router(), engine.home
    if not os.access(str(home), os.W_OK):
        problem = f"{home} cannot be written, so each command builds the index anew."
        yield Finding("warning", "index", problem, Fix("Make it writable, or set SEA_HOME."))
    elif engine.vectors and router.index.skills and router.embedder is None:
        problem = "Some skills have no vectors, so routing is by keywords alone."
        yield Finding("error", "index", problem, Fix("Build the index.", "sea index"))
    else:
        yield "index up to date"


def _check_hooks(engine: Engine) -> Results:
    connections = check_connections(engine.home, engine.scope, end_to_end=True)
    for each in connections:
        settings = each.host.hook_file(each.site).path
        if each.problem:
            problem = f"{each.host.title} does not get SEA's answers."
            yield Finding("error", "hook", problem, Fix(each.problem), path=settings)
        elif upgrade := each.upgrade:
            problem = f"{each.host.title} is connected for messages, but not for all tool calls."
            yield Finding("warning", "hook", problem, Fix(upgrade), path=settings)
        else:
            yield f"{each.host.title} connected{', observing' * each.command.observe}"
    activity = engine.store.host_activity()
    for host in activity:
        if (failure := host.standing_failure) and datetime.now(UTC) - failure.time < _RECENT:
            problem = f"The last message from {host.host} went without SEA: {failure.cause}"
            log = DaemonClient(engine.home).log_path
            yield Finding("warning", "hook", problem, Fix(f"If it happens again, see {log}."))
    if connections:
        return
    present = [host for host in AGENT_HOSTS if is_present(host, engine.scope)]
    if present and not activity:
        problem = f"SEA is not connected to {series([host.title for host in present])}."
        fix = Fix("Connect it.", command("connect", present[0].name))
        yield Finding("advice", "hook", problem, fix)
    else:
        yield "no host connected"


def _check_daemon(engine: Engine) -> Results:
    try:
        status = DaemonClient(engine.home).status()
    except SeaError as error:
        yield Finding("error", "daemon", "The daemon cannot be reached.", Fix(str(error)))
        return
    if status is None:
        yield "daemon idle"
        return
    if status.problem:
        problem = "The daemon cannot use config.toml as it is."
        yield Finding("error", "daemon", problem, Fix(status.problem))
    for fault in status.faults:
        problem, _, remedy = fault.partition(". ")
        yield Finding("error", "daemon", f"{problem}.", Fix(remedy))
    if not (status.problem or status.faults):
        yield "daemon running"


def _check_judge(engine: Engine) -> Results:
    status = judge_status(engine.store, engine.settings.judge)
    if status["backend"] == "off":
        yield "no judge"
        return
    try:
        engine.judge.chat.ask(_PING, retry=False)
    except SeaError as error:
        problem = "The judge does not answer, so Tier 1 decides alone."
        yield Finding("error", "judge", problem, Fix(str(error)))
        return
    if status["daemon_sees_key"] is False:
        fix = Fix("Export the key, then restart the daemon.", "sea daemon stop && sea daemon start")
        yield Finding("error", "judge", "The daemon cannot see the judge's key.", fix)
    else:
        yield f"judge {status['model']}"
