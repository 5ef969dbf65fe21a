"""`sea status`."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import click
from humanize import naturalsize

from sea.cli.common import (
    json_option,
    print_json,
    print_table,
    say,
    short_path,
    styled,
    with_sea,
)
from sea.cli.listing import mention_starters
from sea.cli.options import skill_argument
from sea.engine import Engine
from sea.errors import UsageError
from sea.ops.daemon_client import LoadedLibrary, daemon_status
from sea.ops.status import Facts, library_status, skill_status
from sea.ops.wording import BROUGHT_BY, ago, describe_mute, describe_pin, local_time, quote
from sea.phrases import one_line, plural, with_tilde
from sea.routing.judge_stats import describe_judge
from sea.skills.scope import name_in_key
from sea.store.overrides import Mute, Pin
from sea.text.records import json_fields

if TYPE_CHECKING:
    from sea.ops.activity import ActivityRow

Sections = Mapping[str, Iterable[object]]

_MOST_NAMED = 8
_SHOWN_LENGTH = 80
_MARKS = {None: "", True: " [marked useful]", False: " [marked wrong]"}
# What --recent --json promises. The rest of a logged decision is free to change.
_OF_AN_ENTRY = (
    *("time", "host", "agent", "project_root", "conversation", "event", "message_hash", "mode"),
    *("skills", "taken", "observing", "tokens", "note_tokens", "elapsed_ms"),
)
_OF_A_SKILL = "skill", "score", "tier", "activated", "form", "cause", "tokens", "brought_by"


@click.command()
@skill_argument("name", metavar="[SKILL]", required=False)
@click.option("--recent", is_flag=True, help="Show the hook's last decisions, silent ones too.")
@click.option("--text", is_flag=True, help="With --recent --json, include what you wrote.")
@json_option
@with_sea
def status(sea: Engine, name: str | None, *, recent: bool, text: bool, as_json: bool) -> None:
    """Show the library at a glance, or one SKILL. Nothing is changed."""
    if text and not recent:
        raise UsageError("--text goes with --recent.")
    if recent:
        if name:
            raise UsageError("Give either a SKILL or --recent.")
        _show_recent(sea, as_json=as_json, with_text=text or not as_json)
        return
    if name:
        facts = skill_status(sea, name)
    else:
        facts = library_status(sea) | {"daemon": daemon_status(sea.home)}
    if as_json:
        print_json(facts)
    else:
        _print_sections(_of_skill(facts) if name else _of_library(facts))
        mention_starters(sea)


def _print_sections(sections: Sections) -> None:
    rows = [
        (styled("" if number else label, "dim"), line)
        for label, lines in sections.items()
        for number, line in enumerate(filter(None, lines))
    ]
    print_table(["", ""], rows)


def _of_library(facts: Facts) -> Sections:
    disk = facts["disk"]
    parts = ", ".join(f"{name} {naturalsize(size)}" for name, size in disk.items() if size)
    muted = [f"{each['skill']}: {_mute(each)}" for each in facts["muted"]]
    used = [f"{each['skill']} ({each['total_activations']:,})" for each in facts["most_used"]]
    imported = facts["imported"] and f"taken over from the original SEA: {facts['imported']}"
    return {
        "Home": [facts["home"], imported],
        "Store": [facts["store"]],
        "Project": [facts["project"]],
        "Skills": _skills(facts),
        "Model": [_model(facts["model"])],
        "Index": [_index(facts)],
        "Judge": describe_judge(facts["judge"]),
        "Daemon": _daemon(facts["daemon"]),
        "Connected": _connections(facts["connections"]),
        "Hook": _hosts(facts["hosts"]),
        "Disk": [naturalsize(sum(disk.values())) + (parts and f" ({parts})")],
        "Muted": _first_few(muted) or ["none"],
        "Pinned": _first_few([f"{each['skill']}: {_pin(each)}" for each in facts["pins"]]),
        "Most used": [", ".join(used) or "none yet"],
        "Never used": [", ".join(_first_few(facts["never_used"])) or "none"],
    }


def _skills(facts: Facts) -> Iterator[object]:
    yield f"{facts['skills']:,} loaded"
    if facts["not_loaded"] or facts["warnings"]:
        counts = f"{facts['not_loaded']:,} not loaded, {plural(facts['warnings'], 'warning')}"
        yield styled(f"{counts}: see `sea list`", "yellow")
    yield from _first_few(_superseded(facts))
    if deleted := facts["deleted"]:
        yield f"deleted, with their history kept: {', '.join(_first_few(deleted))}"


def _superseded(facts: Facts) -> list[str]:
    copies = facts["superseded"]
    return [styled(f"{short_path(each['path'])} {each['reason']}", "yellow") for each in copies]


def _model(model: Facts) -> object:
    if model["problem"]:
        return styled(model["problem"], "yellow")
    return model["name"] or "off, so ranking is by keywords"


def _index(facts: Facts) -> object:
    if not facts["model"]["name"]:
        return "keywords only"
    waiting = facts["skills"] - facts["index"]["indexed"]
    if waiting:
        return styled(f"{plural(waiting, 'skill')} not indexed yet: run `sea index`", "yellow")
    return "up to date"


def _daemon(daemon: Facts) -> Iterator[object]:
    if daemon["running"]:
        since, messages = local_time(daemon["started"]), plural(daemon["messages"], "message")
        yield f"running since {since} as process {daemon['pid']}, {messages} answered"
        yield daemon["model"] and f"with the model {daemon['model']}"
        # Shells with other variables have libraries of their own, which read the same.
        lines = dict.fromkeys(str(LoadedLibrary(**each)) for each in daemon["libraries"][::-1])
        yield from _first_few(list(lines))
    else:
        yield "not running; a hook starts it when it is needed"
    for fault in filter(None, (daemon.get("problem"), *daemon.get("faults", ()))):
        yield styled(fault, "yellow")


def _connections(connections: Sequence[Facts]) -> Iterator[object]:
    if not connections:
        yield "no host: see `sea connect`"
    for each in connections:
        ways = [each["scope"], *(way for way in ("observe", "slim") if each[way])]
        yield f"{each['host']} ({', '.join(ways)})"
        if advice := each["problem"] or each["upgrade"]:
            yield styled(f"  {advice}", "yellow")


def _hosts(hosts: Sequence[Facts]) -> Iterator[object]:
    for each in hosts:
        last, failure = each["last_message"], each["last_failure"]
        yield f"{each['host']}: {f'last message {ago(last)}' if last else 'no message yet'}"
        if failure:
            style = "dim" if last and last > failure["time"] else "yellow"
            yield styled(f"  last failure {ago(failure['time'])}: {failure['cause']}", style)


def _of_skill(facts: Facts) -> Sections:
    last, saved = facts["last_activated"], facts["saved_examples"]
    saved = saved and f"{plural(saved, 'lesson')} in its own evals/lessons.jsonl"
    use = (
        f"{plural(facts['total_activations'], 'activation')}, "
        f"{facts['useful_activations']:,} marked useful, "
        f"{facts['suppressed_count']:,} suppressed by a mute"
    )
    return {
        "Skill": [styled(facts["skill"], "bold"), one_line(facts["description"] or "")],
        "File": [f"{short_path(facts['path'])} ({name_in_key(facts['origin'])})"],
        "State": _state(facts),
        "Pinned": map(_pin, facts["pins"]),
        "Version": [_version(facts), *_superseded(facts)],
        "Use": [use, last and f"last activated {ago(last)} ({local_time(last)})"],
        "Hot topics": _topics(facts["hot_topics"], facts["your_topics"]["hot"], ""),
        "Cold topics": _topics(
            facts["cold_topics"], facts["your_topics"]["cold"], ", which rule nothing out"
        ),
        "Taught": [facts["examples"] and plural(facts["examples"], "example"), saved],
        "Learned": [facts["learned_signals"] and plural(facts["learned_signals"], "signal")],
        "Calibration": [str(facts["confidence_calibration"])],
        "Context": [plural(facts["context_window"], "exchange")],
        "Folder": [with_tilde(facts["folder"])],
    }


def _topics(listed: Sequence[str], yours: Sequence[str], remark: str) -> list[object]:
    others = "; ".join(each for each in listed if each not in yours)
    lines = ["; ".join(yours), others and styled(f"SEA's{remark}: ", "dim") + others]
    return [*lines] if listed else ["none"]


def _state(facts: Facts) -> Iterator[object]:
    if facts["deleted"]:
        yield styled(f"deleted: `sea rollback {shlex.quote(facts['skill'])}` restores it", "yellow")
    elif facts["automatic"] is None:
        yield styled(f"not loaded: it {facts['left_out'] or 'has another name now'}", "yellow")
    elif not facts["muted"]:
        yield "active" if facts["automatic"] else "manual: it fires only when asked for by name"
    for mute in facts["mutes"]:
        yield styled(_mute(mute), "yellow")


def _version(facts: Facts) -> str:
    if not facts["version"]:
        return "none yet: `sea index` makes the first"
    edited = "; the file has an edit that is not recorded yet" if facts["unrecorded"] else ""
    return f"{facts['version']} ({plural(facts['versions'], 'version')} kept){edited}"


def _mute(facts: Facts) -> str:
    folder = with_tilde(facts["folder"]) if facts["folder"] else name_in_key(facts["project"] or "")
    return describe_mute(Mute(facts["reason"], facts["until"], facts["project"]), folder)


def _pin(facts: Facts) -> str:
    return describe_pin(Pin(facts["files"], facts["command"], facts["project"], facts["saved"]))


def _first_few(names: Sequence[str]) -> list[str]:
    more = len(names) - _MOST_NAMED
    return [*names[:_MOST_NAMED], *([f"and {more:,} more"] if more > 0 else [])]


def _show_recent(sea: Engine, *, as_json: bool, with_text: bool) -> None:
    """JSON is often logged or pasted into a report, so it has no text unless asked."""
    from sea.ops.activity import Activity
    from sea.ops.connections import find_connections

    rows = Activity(sea).rows(sea.store.decisions.recent(), with_text=with_text)
    if as_json:
        print_json({"recent": [_row_facts(row) for row in rows]})
    elif rows:
        for row in rows:
            _say_row(row)
        say("\nCorrect a row: sea feedback SKILL --row ROW --useful, --wrong or --forget", "dim")
    elif find_connections(sea.scope):
        say("The hook has decided nothing yet. Send your agent a message.")
    else:
        say("The hook has decided nothing yet. `sea connect` puts it on a host's messages.")


def _row_facts(row: ActivityRow) -> Facts:
    return json_fields(row.entry, *_OF_AN_ENTRY) | {
        "skills": [json_fields(each, *_OF_A_SKILL) for each in row.entry.skills],
        "row": row.entry.number,
        "project": row.project,
        "occasion": row.event,
        "text": row.text,
        "text_from": row.origin,
        "outcomes": [
            {"skill": e.outcome.skill, "outcome": e.label, "why": e.why, "useful": e.mark}
            for e in row.lines
        ],
        "why_nothing": row.silence or None,
        "wanted": [name for name, useful in row.others.items() if useful],
    }


def _say_row(row: ActivityRow) -> None:
    entry = row.entry
    facts = [ago(entry.time), row.project, row.event, entry.host, plural(entry.tokens, "token")]
    facts += [f"{entry.elapsed_ms:.0f} ms", *["too late for the hook"] * (not entry.taken)]
    text = styled(row.no_text, "dim") if row.text is None else quote(row.text, _SHOWN_LENGTH)
    say(styled(f"row {entry.number}  ", "bold") + text + styled(f"  {', '.join(facts)}", "dim"))
    for line in row.lines:
        each = line.outcome
        name = f"{each.skill} {BROUGHT_BY.get(each.brought_by) or f'{each.score:.2f}'}"
        said = f"{name if each.score or each.brought_by else each.skill} ({line.label})"
        if line.label == "not given" and not entry.given:
            said = f"nothing (nearest: {name})"
        say(f"  {said}: {line.why}{_MARKS[line.mark]}", "green" if each.form else "dim")
    if row.silence:
        say(f"  no skill: {row.silence}", "dim")
    if entry.note_tokens:
        say(f"  notes were sent: {plural(entry.note_tokens, 'token')}")
    for name, useful in row.others.items():
        say(f"  {name}{_MARKS[useful]}")
