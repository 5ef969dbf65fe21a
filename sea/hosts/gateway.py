"""SEA's own hook format, for any gateway that can run a program."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import orjson

from sea.errors import UsageError
from sea.hosts.events import EventKind, HookEvent, read_payload, reply_end
from sea.hosts.host import Host
from sea.hosts.prompts import own_words
from sea.hosts.settings import path_at, text_at
from sea.hosts.surroundings import SkillSearch, Surroundings
from sea.text.encoding import encodable

_EVENTS: dict[str, EventKind] = {"message": "message", "compact": "compact", "end": "end"}


class Gateway(Host):
    name = "json"
    title = "JSON gateway"

    def skill_search(self, surroundings: Surroundings, project_root: Path | None) -> SkillSearch:
        return SkillSearch((), lambda skill: None)

    def parse(self, payload: bytes) -> HookEvent:
        fields = read_payload(payload)
        name = text_at(fields, "event") or "message"
        if name not in _EVENTS:
            raise UsageError('The hook\'s "event" must be "message", "compact" or "end".')
        if name == "message" and not isinstance(fields.get("message"), str):
            raise UsageError('The hook\'s input has no "message". Send {"message": "the text"}.')
        message = own_words(text_at(fields, "message"))
        return HookEvent(
            _EVENTS[name],
            name=name,
            message=message,
            from_person=bool(message),
            reply=reply_end(text_at(fields, "reply")),
            conversation=_identifier(fields.get("conversation")),
            cwd=path_at(fields, "cwd"),
            agent=_identifier(fields.get("agent")),
            reads_files=fields.get("reads_files") is True,
            kept_turns=0 if fields.get("keeps_context") is False else None,
        )

    def render(
        self, event: HookEvent, context: str = "", notice: str = "", activated: Sequence[str] = ()
    ) -> bytes:
        return render_answer(context, activated)


def render_answer(context: str, activated: Sequence[str]) -> bytes:
    answer = {"context": encodable(context), "activated": [encodable(each) for each in activated]}
    return orjson.dumps(answer, option=orjson.OPT_APPEND_NEWLINE)


def _identifier(value: object) -> str | None:
    """Chat platforms often number their conversations."""
    return (encodable(str(value)) or None) if isinstance(value, str | int) else None
