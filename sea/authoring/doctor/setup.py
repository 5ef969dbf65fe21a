"""The set-up: the model, the index, the daemon, the hooks and the judge.

Each check yields a finding, or a few words that say that all is well.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from sea.authoring.findings import Finding
from sea.authoring.phrases import Fix, command
from sea.engine import Engine
from sea.errors import SeaError
from sea.hosts.registry import AGENT_HOSTS
from sea.manage.connect.check import check_connections, is_present
from sea.models.chat import Question
from sea.models.embedder import open_embedder
from sea.phrases import series
from sea.routing.judge_stats import judge_status
from sea.turns.client import DaemonClient

Results = Iterator[Finding | str]

_RECENT = timedelta(days=1)
_PING = Question(
    'Answer with the JSON object {"ok": true}.',
    {},
    {
        "type": "object",
        "properties": {"ok": {"type": "boolean"}},
        "required": ["ok"],
        "additionalProperties": False,
    },
)


def check_setup(workspace: Engine) -> Results:
    for check in (check_model, _check_index, _check_hooks, _check_daemon, _check_judge):
        yield from check(workspace)


def check_model(workspace: Engine) -> Results:
    settings, vectors = workspace.settings.embedding, workspace.vectors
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


def _check_index(workspace: Engine) -> Results:
    router, home = workspace.router(), workspace.home
    if not os.access(str(home), os.W_OK):
        problem = f"{home} cannot be written, so each command builds the index anew."
        yield Finding("warning", "index", problem, Fix("Make it writable, or set SEA_HOME."))
    elif workspace.vectors and router.index.skills and router.embedder is None:
        problem = "Some skills have no vectors, so routing is by keywords alone."
        yield Finding("error", "index", problem, Fix("Build the index.", "sea index"))
    else:
        yield "index up to date"


def _check_hooks(workspace: Engine) -> Results:
    connections = check_connections(workspace.home, workspace.scope, end_to_end=True)
    for each in connections:
        if each.problem:
            settings = each.host.hook_file(each.site).path
            problem = f"{each.host.title} does not get SEA's answers."
            yield Finding("error", "hook", problem, Fix(each.problem), path=settings)
        else:
            yield f"{each.host.title} connected{', observing' * each.command.observe}"
    activity = workspace.store.host_activity()
    for host in activity:
        if (failure := host.standing_failure) and datetime.now(UTC) - failure.time < _RECENT:
            problem = f"The last message from {host.host} went without SEA: {failure.cause}"
            log = DaemonClient(workspace.home).log_path
            yield Finding("warning", "hook", problem, Fix(f"If it happens again, see {log}."))
    if connections:
        return
    present = [host for host in AGENT_HOSTS if is_present(host, workspace.scope)]
    if present and not activity:
        problem = f"SEA is not connected to {series([host.title for host in present])}."
        yield Finding(
            "advice", "hook", problem, Fix("Connect it.", command("connect", present[0].name))
        )
    else:
        yield "no host connected"


def _check_daemon(workspace: Engine) -> Results:
    try:
        status = DaemonClient(workspace.home).status()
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


def _check_judge(workspace: Engine) -> Results:
    status = judge_status(workspace.store, workspace.settings.judge)
    if status["backend"] == "off":
        yield "no judge"
        return
    try:
        workspace.judge.chat.ask(_PING, patient=False)
    except SeaError as error:
        problem = "The judge does not answer, so Tier 1 decides alone."
        yield Finding("error", "judge", problem, Fix(str(error)))
        return
    if status["daemon_sees_key"] is False:
        fix = Fix("Export the key, then restart the daemon.", "sea daemon stop && sea daemon start")
        yield Finding("error", "judge", "The daemon cannot see the judge's key.", fix)
    else:
        yield f"judge {status['model']}"
