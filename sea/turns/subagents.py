"""Finding the task of a subagent, for a host that does not send it as the subagent's message."""

from __future__ import annotations

import threading
import time

from cachetools import TTLCache

from sea.hosts.events import HookEvent, Subagent
from sea.hosts.host import Host
from sea.turns.conversations import Conversation

_KEPT_TASKS = 256
_START_S = 30  # a subagent that has not started by then was refused
_LONGEST_WAIT_S = 2


class Delegations:
    """Tasks that agents have handed out, in memory until their subagents start. Thread-safe.

    Claude Code names the task in one event and the subagent in the next, and nothing links the
    two. So a task waits a moment for the one before it to be claimed.
    """

    def __init__(self) -> None:
        self._tasks: TTLCache[tuple[str, str], list[str]] = TTLCache(_KEPT_TASKS, _START_S)
        self._changed = threading.Condition()

    def add(self, whom: Subagent, task: str, deadline: float) -> None:
        key = _key(whom)
        wait_s = min(0.8 * (deadline - time.monotonic()), _LONGEST_WAIT_S)
        with self._changed:
            self._changed.wait_for(lambda: set(self._tasks.get(key, ())) <= {task}, wait_s)
            self._tasks[key] = [*self._tasks.get(key, ()), task]

    def claim(self, subagent: Subagent) -> str:
        """In doubt there is no task, and the subagent's first tool call finds the right one."""
        with self._changed:
            tasks = self._tasks.pop(_key(subagent), [])
            self._changed.notify_all()
            if len(set(tasks)) != 1:
                return ""
            self._tasks[_key(subagent)] = tasks[1:]
            return tasks[0]


def _key(subagent: Subagent) -> tuple[str, str]:
    return subagent.session, subagent.type.casefold()


def unrouted_task(host: Host, event: HookEvent, conversation: Conversation) -> str:
    """Return the task that a tool event's subagent began with, once, if no message brought it."""
    state = conversation.state
    if event.kind == "message":
        state.has_begun = state.has_begun or bool(event.message)
    if event.kind != "tool" or state.has_begun or state.turn:
        return ""
    task = host.subagent_task(event)
    state.has_begun = bool(task)
    return task
