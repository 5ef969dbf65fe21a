"""Refusing options such as `sea mute --host codex`, which seem to limit a change and do not."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from sea.cli.options import given_options
from sea.errors import NotFoundError, UsageError

if TYPE_CHECKING:
    from sea.engine import Engine
    from sea.ops.subjects import Subject


# Given an option's name and the command's own arguments, it says why the option limits nothing.
Check = Callable[["Engine", str, dict[str, Any]], str | None]


def refuse_misleading_options(sea: Engine) -> None:
    """The shared options only choose which skills are seen. Most changes apply everywhere."""
    context = click.get_current_context()
    in_group = context.parent and context.parent.command.name == "note"
    check = _CHECKS.get("note " * bool(in_group) + str(context.command.name))
    if check and not context.params.get("only_list"):
        for option in sorted(given_options().keys() - {"home"}):
            if reason := check(sea, option, context.params):
                raise misleading(option, reason)


def misleading(option: str, reason: str) -> UsageError:
    return UsageError(f"--{option} would not limit this, so nothing was changed: {reason}.")


def _check_mute(sea: Engine, option: str, given: dict[str, Any]) -> str | None:
    from sea.ops.subjects import with_copies
    from sea.store.entity import is_personal

    if option in ("host", "agent"):
        return f"a mute holds for every {option}. Leave it out, or use --here for one project"
    if option == "project" and given["here"]:
        return None
    subjects = _named(sea, given)
    if option == "skills":
        subjects = [each for each in subjects if is_personal(each.entity.origin)]
    for group in with_copies(sea.within(sea.scope.but(roots=None)), subjects):
        if option == "skills" and len(group) > 1:
            return f"a mute holds for every copy of {group[0].id}. Leave it out"
        if option == "project" and not all(_is_the_projects(sea, each) for each in group):
            return f"other projects see {group[0].id} too. Add --here"
    return None


def _check_pin(sea: Engine, option: str, given: dict[str, Any]) -> str | None:
    if option in ("host", "agent"):
        return f"a pin holds for every {option}. Leave it out, or use --here for one project"
    if option == "project" and not (given["here"] or given["save"]):
        reason = _check_skill(sea, option, given)
        return reason and reason.replace("Leave it out", "Add --here")
    if option == "skills" and (reason := _check_mute(sea, option, given)):
        return reason.replace("a mute", "a pin", 1)
    return None


def _check_skill(sea: Engine, option: str, given: dict[str, Any]) -> str | None:
    """Allow --host and --project only for a copy that no other host or project sees."""
    from sea.hosts.registry import AGENT_HOSTS

    if option == "agent":
        return "the change holds for every agent. Leave it out"
    if option == "project" and not (given.get("last") or "useful" in given):  # picks the message
        for each in _named(sea, given):
            if not _is_the_projects(sea, each):
                return f"other projects see {each.id} too. Leave it out"
    if option == "host":
        others = [host.name for host in AGENT_HOSTS if host.name != sea.scope.host]
        usual, *theirs = (sea.within(sea.scope.but(host=n)).library for n in (None, *others))
        for each in _named(sea, given):
            key = each.entity.key
            shared = usual.get(key) and any(library.get(key) for library in theirs)
            if shared or not each.entity.origin:
                return f"other hosts see {each.id} too. Leave it out"
    return None


def _check_home(sea: Engine, option: str, given: dict[str, Any]) -> str | None:
    return "it changes the SEA home, which every host, project and agent sees. Leave it out"


def _check_note(sea: Engine, option: str, given: dict[str, Any]) -> str | None:
    if option == "project":
        return "every project sees a global note. Leave one out" if given["is_global"] else None
    if option == "agent" and "title" in given:  # it is written down as the note's source
        return None
    return "every host and agent sees a note. Leave it out"


def _check_connection(sea: Engine, option: str, given: dict[str, Any]) -> str | None:
    if not (given["host"] or sea.scope.host):  # it only lists the hosts
        return None
    if option == "project":
        is_users = given["scope"] == "user"
        return "it changes your own settings. Add --scope project" if is_users else None
    if option == "host":
        differs = given["host"] not in (None, sea.scope.host)
        return f"the host named is {given['host']}. Leave it out" if differs else None
    variable = {"skills": "SEA_SKILLS", "agent": "SEA_AGENT"}[option]
    return f"the hook does not get it. Set {variable} where the host starts"


def _named(sea: Engine, given: dict[str, Any]) -> list[Subject]:
    from sea.ops.subjects import select_subjects

    subjects = []
    for name in given.get("names") or [given.get("name", "*")]:
        with suppress(NotFoundError):  # the command itself reports it
            subjects += select_subjects(sea, name)
    return subjects


def _is_the_projects(sea: Engine, subject: Subject) -> bool:
    return subject.entity.origin == f"project:{sea.project_key}"


_CHECKS: dict[str, Check] = {
    **dict.fromkeys(("mute", "unmute"), _check_mute),
    **dict.fromkeys(("pin", "unpin"), _check_pin),
    **dict.fromkeys(
        ("reset", "teach", "feedback", "enrich", "bump", "rollback", "init"), _check_skill
    ),
    **dict.fromkeys(("add", "update", "remove", "scripts"), _check_home),
    **{f"note {verb}": _check_note for verb in ("add", "update", "confirm", "delete", "restore")},
    **dict.fromkeys(("connect", "disconnect"), _check_connection),
}
