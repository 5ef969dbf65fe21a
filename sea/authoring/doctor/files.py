"""The library as files: what does not load, what a host would cut, and what points at nothing."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from urllib.parse import unquote

from markdown_it import MarkdownIt

from sea.authoring.cases import gather_cases
from sea.authoring.findings import Finding, Kind, Severity
from sea.authoring.phrases import Fix, command
from sea.engine import Engine
from sea.hosts.events import HookEvent
from sea.hosts.host import AgentHost, Listed, Listing
from sea.hosts.registry import AGENT_HOSTS, host_named
from sea.hosts.settings import text_at
from sea.hosts.surroundings import Surroundings
from sea.hosts.wiring import Site
from sea.manage.connect.check import find_connections, is_present
from sea.manage.connect.connection import as_host_sees, host_listings
from sea.memory.graph.references import missing_for
from sea.phrases import plural, series
from sea.skills.library import Library
from sea.skills.skill import Skill
from sea.text.files import file_stamp
from sea.turns.injection import Recipient, as_whole

# A plain relative path to a file or folder: no scheme, no placeholder, and more than a bare word.
_LOCAL_PATH = re.compile(r"(?![/~])(?=.*[./])[^:{}<>$*|\[\]\0]+")
# Each place where a link's target may stand, in code too.
_MAY_LINK = re.compile(r"(?m)(?:\]\(|^ {0,3}\[[^\]\n]+\]:)\s*+(?!https?:|#)([^\s)]+)")


def check_files(library: Library) -> Iterator[Finding]:
    absent = {each.path: each for each in library.left_out}
    ids = {skill.path: skill.id for skill in library}
    for warning in library.warnings:
        severity: Severity = "warning"
        kind: Kind = "file"
        if left_out := absent.get(warning.path):
            severity, kind = ("warning", "duplicate") if left_out.skill else ("error", "not_loaded")
        name = left_out.id if left_out else ids.get(warning.path)
        problem, fix = _parted(str(warning.path) + " " + warning.message)
        yield Finding(severity, kind, problem, fix, (name,) if name else (), warning.path)
    if not library.skills:
        fix = Fix("Name their folder with --skills, or begin with SEA's own.", "sea add --starters")
        yield Finding("warning", "empty", "No skill was found.", fix)
    for skill in library:
        if missing := missing_for(skill, library):
            problem = f"{skill.id} requires {series(missing)}, which the library lacks."
            fix = Fix("Install it.", "sea add SOURCE")
            yield Finding("warning", "requires", problem, fix, (skill.id,), skill.path)
    for fault in gather_cases(library).faults:
        yield Finding("warning", "cases", *_parted(fault))


def _parted(message: str) -> tuple[str, Fix]:
    """SEA's messages end with the next step."""
    problem, _, step = message.rpartition(". ")
    return (f"{problem}.", Fix(step)) if problem else (message, Fix("Correct the file."))


def check_links(skill: Skill, body: str) -> Iterator[Finding]:
    def is_there(target: str) -> bool:
        folders = (skill.folder, skill.real_path.parent)
        return any(os.path.exists(each / target) for each in folders)  # noqa: PTH110 - never raises

    if all(is_there(_path_in(each)) for each in _MAY_LINK.findall(body)):
        return  # as for most skills, which are spared the parser
    targets = dict.fromkeys(_link_targets(body))
    broken = [each for each in targets if _LOCAL_PATH.fullmatch(each) and not is_there(each)]
    if broken:
        problem = f"{skill.id} links to what is not there: {series(broken, 3)}."
        fix = Fix(f"Add it, or correct the link in {skill.path}.")
        yield Finding("warning", "broken_link", problem, fix, (skill.id,), skill.path)


def _link_targets(body: str) -> Iterator[str]:
    """Parsing is most of a check-up's time, so only blocks with a bracket are parsed within."""
    blocks, spans = _parsers()
    references: dict[str, object] = {}
    for block in blocks.parse(body, references):
        if block.type == "inline" and "]" in block.content:
            for token in spans.parseInline(block.content, references)[0].children or ():
                if target := token.attrGet("href") or token.attrGet("src"):
                    yield _path_in(str(target))


def _path_in(target: str) -> str:
    return unquote(re.split(r"[#?]", target)[0])


@cache
def _parsers() -> tuple[MarkdownIt, MarkdownIt]:
    return MarkdownIt().disable("inline"), MarkdownIt()


def check_listings(workspace: Engine, given: Library | None = None) -> Iterator[Finding]:
    """Check the hosts that are installed; or, for a *given* library, each with its defaults."""
    scope = workspace.scope
    served = {each.host.name for each in find_connections(scope) if not each.command.observe}
    for host in AGENT_HOSTS:
        if scope.host not in (None, host.name):
            continue
        if given:
            nowhere = Site(Surroundings.of(workspace.home.run, {"HOME": str(workspace.home.run)}))
            yield from _losses(host, host.listings(nowhere, list(map(_listed, given))), "advice")
        elif host.name not in served and is_present(host, scope):
            yield from _losses(host, host_listings(as_host_sees(workspace, host), host), "warning")


def check_lengths(workspace: Engine, given: Library | None = None) -> Iterator[Finding]:
    """Name each skill that is too long to paste, where the agent cannot load it either."""
    scope, settings = workspace.scope, workspace.settings.routing
    if settings.inject == "pointers":
        return
    connected = [each.host.name for each in find_connections(scope)] if given is None else []
    named = set()
    for host in map(
        host_named, [scope.host] if scope.host else [*dict.fromkeys(connected), "json"]
    ):
        seen = as_host_sees(workspace, host) if isinstance(host, AgentHost) else workspace
        recipient = Recipient(host, HookEvent("message"), seen.scope, settings)
        for skill in seen.library if given is None else given:
            stamp = file_stamp(skill.real_path)
            if skill.key in named or not stamp or stamp[0] < host.cap // 2:  # spares most a read
                continue
            if host.length(as_whole(skill).text) > host.cap and not recipient.how_to_load(skill):
                named.add(skill.key)
                where = (
                    host.title if isinstance(host, AgentHost) else "a gateway without reads_files"
                )
                problem = (
                    f"{skill.id} is too long for the hook of {where}, which takes "
                    f"{host.cap // 1000} kB. The agent cannot load it from {skill.folder} either, "
                    "so it gets only a pointer."
                )
                fix = Fix("Shorten SKILL.md, or move the skill to a folder that the host reads.")
                yield Finding("warning", "too_long", problem, fix, (skill.id,), skill.path)


def _listed(skill: Skill) -> Listed:
    when = text_at(skill.fields, "when_to_use")
    return Listed(skill.id, skill.description, skill.path, skill.automatic, when)


def _losses(host: AgentHost, listings: Sequence[Listing], severity: Severity) -> Iterator[Finding]:
    """Report the tightest of a host's budgets. Which skills lose out is the host's choice."""
    worst = max(listings, key=lambda each: len(each.cut) + len(each.dropped))
    losses = [f"drops {plural(len(worst.dropped), 'skill')}"] if worst.dropped else []
    losses += [f"cuts {plural(len(worst.cut), 'description')}"] if worst.cut else []
    if losses:
        names, condition = (*worst.dropped, *worst.cut), f" {worst.condition}".rstrip()
        yield Finding(
            severity,
            "host_listing",
            f"{host.title}{condition} {series(losses)} from its own listing, "
            f"such as {series(names[:3])}.",
            Fix("Shorten descriptions, or let SEA offer them.", command("connect", host.name)),
            names,
        )
