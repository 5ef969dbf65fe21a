"""`sea connect` and `sea disconnect`."""

from __future__ import annotations

import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from sea import hook
from sea.engine import Engine
from sea.errors import DaemonError, UsageError
from sea.hosts.host import AgentHost, Listed, Listing
from sea.hosts.settings import text_at
from sea.hosts.wiring import HookCommand, Site, sea_handlers
from sea.ops.connect_check import send_test_message
from sea.ops.connect_plan import FileChange, Options, Planner, apply_changes, host_timeout_s
from sea.ops.connections import Connection, find_connections
from sea.ops.daemon_client import DaemonClient
from sea.skills.scope import Scope
from sea.store.home import Home
from sea.text.files import read_if_present

_LONGEST_TEST_MESSAGE = 300
READING_S = 15.0
INDEXING_S = 8.0  # with the reading


class _OutOfTime(BaseException):
    """Not an `Exception`, so that nothing on its way takes it for a fault."""


@dataclass(frozen=True, slots=True)
class Trial:
    """A test message, sent through the installed command."""

    message: str
    expected: str | None  # the skill whose description it is
    arrived: bool
    problem: str | None


@dataclass(slots=True)
class Outcome:
    host: AgentHost
    site: Site
    changes: list[FileChange]
    dry_run: bool
    command: HookCommand | None = None
    backups: dict[Path, Path] = field(default_factory=dict)
    skills: int | None = None
    is_indexed: bool = False  # if not, the daemon goes on with it
    lacks_vectors: bool = False  # so far, which leaves keywords to rank by
    trial: Trial | None = None
    listings: tuple[Listing, ...] = ()
    steps: list[str] = field(default_factory=list)  # what the user has to do
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        slim = bool(self.command and self.command.slim)
        trial = self.trial
        return {
            "host": self.host.name,
            "scope": self.site.scope,
            "dry_run": self.dry_run,
            "files": [
                {"path": each.path, "action": each.action, "backup": self.backups.get(each.path)}
                for each in self.changes
            ],
            "command": self.command.arguments if self.command else None,
            "skills": self.skills,
            "indexed": self.is_indexed,
            "test": trial
            and {"skill": trial.expected if trial.arrived else None, "problem": trial.problem},
            "tokens_removed": self.listings[0].tokens_saved if slim else 0,
            "steps": self.steps,
            "notes": self.notes,
        }


def site_of(scope: Scope, which: str) -> Site:
    if which == "user":
        return Site(scope.surroundings)
    if scope.project is None:
        raise UsageError(
            f"{scope.surroundings.cwd} is not in a project. "
            "Run this in the project's folder, or use --scope user."
        )
    return Site(scope.surroundings, scope.project.root)


def connect(
    engine: Engine, host: AgentHost, site: Site, options: Options, *, dry_run: bool = False
) -> Outcome:
    """Leave the host connected with exactly *options*, index its skills, and try the hook."""
    if options.observe and options.slim:
        raise UsageError(
            "--observe injects nothing and --slim hides the host's own listing, "
            "so together they would leave the agent without skills. Choose one."
        )
    if options.slim and engine.settings.routing.inject == "off":
        raise UsageError(
            f'{engine.home.config} has inject = "off", so --slim would leave the agent '
            "without skills. Remove that setting first."
        )
    seen = as_host_sees(engine, host)
    had = host.installed(site)
    outcome = _wire(engine, host, site, options, dry_run=True)  # refuses before the long part
    if not dry_run:
        is_read, is_indexed = _begin_index(seen)
        outcome = _wire(engine, host, site, options, dry_run=False)
        has_vectors = is_read and seen.router(embed=False).index.matrix is not None
        outcome.is_indexed, outcome.lacks_vectors = is_indexed, not (is_indexed or has_vectors)
        _replace_older_daemon(engine.home)
        outcome.trial = _try(seen, host, site, is_read=is_read)
        if outcome.trial.problem and options.slim:
            outcome.command = _wire(engine, host, site, replace(options, slim=False)).command
            outcome.notes.append("The listing was left whole, since the hook does not work yet.")
    outcome.skills = len(seen.library.skills)
    outcome.listings = host_listings(seen, host)
    steps = host.steps(site) if outcome.changes else []
    obstacle = None if dry_run else host.obstacle(site)
    if obstacle:  # it may end by repeating a step
        steps = [*(step for step in steps if step not in obstacle), obstacle]
    outcome.steps = steps
    outcome.notes += _notes(engine, outcome, had, options)
    return outcome


def disconnect(engine: Engine, host: AgentHost, site: Site, *, dry_run: bool = False) -> Outcome:
    home = engine.home
    steps = host.steps_to_disconnect(site)
    outcome = Outcome(host, site, Planner(home, host, site).disconnection(), dry_run)
    if outcome.changes and not dry_run:
        home.ensure()
        with home.lock("connect"):
            outcome.changes = Planner(home, host, site).disconnection()
            outcome.backups = apply_changes(outcome.changes)
    outcome.steps = steps if outcome.changes else []
    file = host.hook_file(site)
    planned = {each.path: each.new for each in outcome.changes}
    left = file.open(planned.get(file.path, read_if_present(file.path)))
    outcome.command = next((command for _, command in sea_handlers(left.data)), None)
    if outcome.command:
        outcome.steps = [f"Delete the hook command that you wrote in {file.path}: it runs SEA."]
    outcome.notes = [
        f"It is still connected with --scope {other}."
        for other in _other_scopes(engine.scope, host, site)
    ]
    return outcome


def as_host_sees(engine: Engine, host: AgentHost) -> Engine:
    """Return the library of the host's hook, to which --skills is not passed on."""
    scope = engine.scope
    roots = Scope.of(scope.surroundings).roots
    return engine.within(scope.but(host=host.name, roots=roots))


def host_listings(seen: Engine, host: AgentHost) -> tuple[Listing, ...]:
    """Estimate the host's own listing of the skills in its roots. *seen* is as the host sees."""
    listed = [
        Listed(
            skill.host_name or skill.id,
            skill.description,
            skill.path,
            skill.automatic,
            text_at(skill.fields, "when_to_use"),
        )
        for skill in seen.library.skills
        if skill.origin.kind in ("user", "plugin", "project")
    ]
    project = seen.scope.project
    return host.listings(Site(seen.scope.surroundings, project.root if project else None), listed)


@contextmanager
def stopped_after(engine: Engine, seconds: float) -> Iterator[None]:
    """Leave the block at the engine's first report of progress after *seconds*."""
    shown, deadline = engine.progress, time.monotonic() + seconds

    def stop_when_late(label: str, done: int, total: int) -> None:
        is_late = time.monotonic() > deadline and done < total
        shown(label, total if is_late else done, total)
        if is_late:
            raise _OutOfTime

    engine.progress = stop_when_late
    try:
        with suppress(_OutOfTime):
            yield
    finally:
        engine.progress = shown


def _begin_index(seen: Engine) -> tuple[bool, bool]:
    """Return whether the skills were read in time, and indexed. The daemon does the rest."""
    seen.home.ensure()
    seen.scan()
    _ = seen.indexer  # downloads the model, which the daemon would not do
    began, is_read, is_indexed = time.monotonic(), False, False
    with stopped_after(seen, READING_S):
        seen.refresh(embed=False)
        is_read = True
    with stopped_after(seen, began + INDEXING_S - time.monotonic()):
        seen.snapshot()  # first what gives the right answers, and then what makes them quick
        seen.record()
        seen.refresh(record=True)
        is_indexed = True
    seen.waits_for_vectors = is_indexed
    return is_read, is_indexed


def _wire(
    engine: Engine, host: AgentHost, site: Site, options: Options, *, dry_run: bool = False
) -> Outcome:
    def plan() -> Outcome:
        planner = Planner(engine.home, host, site)
        command, changes = planner.connection(options, host_timeout_s(engine.settings))
        return Outcome(host, site, changes, dry_run, command)

    if dry_run:
        return plan()
    with engine.home.lock("connect"):
        outcome = plan()
        outcome.backups = apply_changes(outcome.changes)
    return outcome


def _replace_older_daemon(home: Home) -> None:
    """Otherwise the hook would keep using another install's daemon with the same protocol."""
    client = DaemonClient(home)
    with suppress(DaemonError):  # the test message will tell of it
        if (running := client.status()) and running.install != Path(hook.__file__).parent:
            client.start()


def _try(seen: Engine, host: AgentHost, site: Site, *, is_read: bool) -> Trial:
    """Send a test message: the description of a skill that it is known to activate."""
    message, expected = "hello", None
    skills = seen.library.skills if is_read else ()
    for skill in [each for each in skills if each.automatic and not each.paths][:20]:
        wording = skill.description[:_LONGEST_TEST_MESSAGE]
        if skill.id in seen.route(wording).activated:
            message, expected = wording, skill
            break
    command = host.installed(site)
    if command is None:
        return Trial(message, None, False, "it cannot be read back from the settings")
    cwd = seen.scope.project.root if seen.scope.project else site.surroundings.cwd
    answer = send_test_message(Connection(host, site, command), message, cwd)
    arrived = expected is not None and str(expected.folder) in answer.context
    return Trial(message, expected.id if expected else None, arrived, answer.problem)


def _other_scopes(scope: Scope, host: AgentHost, site: Site) -> list[str]:
    found = find_connections(scope)
    return [each.site.scope for each in found if each.host is host and each.site != site]


def _notes(
    engine: Engine, outcome: Outcome, had: HookCommand | None, options: Options
) -> list[str]:
    host, site, scope = outcome.host, outcome.site, engine.scope
    notes = []
    if had and had.slim and not options.slim:
        notes.append("Without --slim, the host's own listing is whole again.")
    if options.slim and not (outcome.notes or (outcome.command and outcome.command.slim)):
        notes.append("Your own settings already shrink the listing, so --slim removes nothing.")
    for other in _other_scopes(scope, host, site):
        notes.append(f"It is also connected with --scope {other}. One of the two is enough.")
    is_kept = bool(outcome.command and outcome.command.written)
    if had and had.written:
        line = had.written if isinstance(had.written, str) else shlex.join(had.written)
        fate = "was kept" if is_kept else "was replaced, as it starts no hook of this SEA home here"
        notes.append(f"Your own hook command {fate}: {line}")
    in_project = site.project and host.hook_file(site).path.is_relative_to(site.project)
    if in_project and (options.mcp or not is_kept):
        notes.append("The settings now name paths on this machine. Mind that before a commit.")
    if scope.roots:
        notes.append(
            "The hook does not see --skills, nor SEA_SKILLS unless the host has it too. "
            f"To add folders for good, set extra_roots in {engine.home.config}."
        )
    return [*notes, f"A mute stops only SEA. {host.mute_limit}"]
