"""Getting a person's own words out of a prompt.

Hosts, editors, tools and other agents add text in a few shapes: elements, labels in brackets,
fixed sentences, and context before a heading. The shapes are matched for every host alike, since
a gateway may pass on any host's prompt, and each release adds new names.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Literal

from sea.text.patterns import lazy_pattern

# All before the last of these is context: open tabs, a selection, a group's earlier messages.
_REQUEST_FOLLOWS = lazy_pattern(
    r"^(?:## My request(?: for [\w ]+)?:|\[Current message - respond to this\])\s*", re.MULTILINE
)
# A message that was queued comes inside a reminder.
_QUEUED = lazy_pattern(
    r"\A\s*(?:<system-reminder>\s*)?The user sent a new message while you were working:"
    r"(.*?)(?:^IMPORTANT: After completing|</system-reminder>|\Z)",
    re.MULTILINE | re.DOTALL,
)
# The host sends this for a plan that the person approved. The agent wrote the plan.
_PLAN_FOLLOWS = "Implement the following plan:"
# From one of these to the end, the prompt is not the person's.
_MACHINE_FOLLOWS = lazy_pattern(
    r"""^(?:---\ Content\ from\ referenced\ files\ ---
      | (?:Another|A\ peer|The)\ (?:\w+\ )?(?:session|agent|coordinator)\ sent\ a\ message
      | (?:This\ came\ from\ another\ \w+\ session|IMPORTANT:\ This\ is\ NOT\ from\ your\ user)
      | (?:Full\ transcript\ available\ at:|Read\ the\ output\ file\ to\ retrieve)
      | \[[^\]\n]{0,60}NOT\ USER\ INPUT\]
    )""",
    re.MULTILINE | re.VERBOSE,
)
_BLOCK = lazy_pattern(
    # A labelled block about the channel, sender or editor: fenced JSON, or lines up to a blank one.
    r"""^(?:[^\n]{1,200}(?:⟦openclaw:ctx⟧|\(untrusted[^\n)]{0,60}\):)
        |Here\ is\ [^\n]{0,60}user's\ editor\ context[^\n]{0,200}|\[[^\]\n]{1,80}\ for\ context\])
        [ \t\r]*\n(?:```json\r?\n.*?(?:^```\r?$|\Z)|(?:(?!\[Current\ )[^\r\n]+\r?\n?)*+)
      | ^---\ Context\ from:\ .*?(?:^---\ End\ of\ Context[^\n]*|\Z)
      | <<<(?:BEGIN_)?[A-Z]+_[A-Z_]{1,60}[^\n>]{0,100}>>>.*?(?:<<<END_[^\n>]{1,160}>>>|\Z)
      | ^\[(?:Replying\ to|Quoting)\ [^\n\]]{0,200}\]\n.*?(?:^\[/\w+\]|\Z)
      | ^\[Replying\ to:\ [^\n]*
    """,
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)
# The person's words may follow these.
_PREFIXES = lazy_pattern(
    r"""(?:\s*(?:\[[A-Za-z]{3}\ \d{4}-\d\d-\d\d\ \d\d:\d\d[^\]\n]*\]
      | System(?:\ \(untrusted\))?:\ \[[^\n]*(?:\nSystem:\ [^\n]*)*+
      | \[(?:Request\ interrupted|Queued\ messages)[^\]\n]*\]
      | Caveat:\ The\ messages\ below[^\n]*
    ))*+\s*""",
    re.VERBOSE,
)
# A prompt that opens with one of these is not a person's at all.
_MACHINE_OPENING = lazy_pattern(
    r"""(?i:\[(?:(?:system|cron|heartbeat|automat\w+|sub-?agent|inter-session|openclaw
            |teammate|scheduled)\b
          | (?:auto|background|tool|hook|webhook|agent|peer|internal)[\ _-]
            (?:generated|task|job|run|shell|agent|message|event|result|output|feedback|notice|report)
          | message\ from\b | from\ (?:agent|teammate)\b
          | [^\]\n]{0,40}\b(?:not\ (?:from\ the\ )?user|non-user|notification\])
        )[^\]\n]{0,200}\]?+(?![^\s:]))
      | \w+(?::\w+)?\ hook\ (?:feedback|success|(?:blocking\ )?error|additional\ context)
        [^\n]{0,200}?:
      | This\ session\ is\ being\ continued\ from | Another\ language\ model\ started\ to\ solve
      | Activity\ was\ observed\ in\ the\ bound | Base\ directory\ for\ this\ skill:
      | \#\ AGENTS\.md\ instructions | Message\ Type:\ [A-Z_]+\n | System:\ Please\ continue
      | (?:Tool|Function)\ (?:result|output): | Message\ from\ (?:agent|teammate)\b
      | A\ scheduled\ reminder\ has\ been\ triggered | An\ async\ command\ you\ ran\ earlier
      | Read\ HEARTBEAT\.md | A\ new\ session\ was\ started\ via | Pre-compaction\ memory\ flush
    """,
    re.VERBOSE,
)

_TAG = lazy_pattern(
    r"^```|<(?P<closes>/?)(?P<name>[A-Za-z][\w:-]{0,60})(?:\s[^<>]{0,2000})?>", re.M
)
# No HTML element has such a name, and nearly every wrapper does.
_COMPOUND = lazy_pattern(r"[_:-]|^[a-z]+[A-Z]")
_WRAPPER_NAME = lazy_pattern(
    r"^ide_|^bash-|^scheduled|^(?:system|environment|files?|attachments?|selection)$"
    r"|(?:notification|reminder|message|context|result|output|stdout|stderr)$",
    re.IGNORECASE,
)
# People, and some editors, put the request itself in one of these.
_REQUEST_NAME = lazy_pattern(
    r"(?i:(?:user|my|human)[_-]?(?:task|request|query|prompt|question|goal|objective|message"
    r"|input))|task|request|query|prompt|question|goal|objective|instructions?|user|human|feedback"
)
# People name the parts of their own prompts with these words, as in <bug_report>.
_SUBJECT_NAME = lazy_pattern(
    r"(?i)(?:(?:my|the|user|task|bug|issue|ticket|problem|feature|change|request|requirement|spec"
    r"|specification|description|detail|report|story|acceptance|criteria|constraint|step|to"
    r"|reproduce|repro|expected|actual|current|desired|behaviou?r|background|goal|todo|plan|idea"
    r"|error|log|stack|trace|code|snippet|review|comment|example|test|failing|draft|statement)"
    r"s?(?:[_-]|$))+"
)
# Claude Code's channels carry both chats and programs' events. Only a chat has these attributes.
_CHAT = lazy_pattern(r"<channel\s(?:[^>]*\s)?(?:user(?:_id|name)?|chat_id)=")
_SENDER = lazy_pattern(r"\s(?:from|agent\w*)=")
_HTML = lazy_pattern(
    r"html|head|body|div|span|p|a|[uo]l|li|h\d|table|form|button|label|select|section|nav|main"
    r"|header|footer|script|style|template|svg|pre|code|[A-Z][a-z]\w*"  # or a component
)


def own_words(prompt: str) -> str:
    """Return what a person wrote in *prompt*, which is nothing if a program wrote it all."""
    prompt = prompt.removeprefix("\ufeff")
    text = _unwrapped(queued[1] if (queued := _QUEUED.match(prompt)) else prompt)
    # The heading does not count inside what a program wrote, but a selection may hold any tag.
    if not _MACHINE_OPENING.match(text) and _REQUEST_FOLLOWS.search(
        prompt if prompt.startswith("# ") else text
    ):
        text = _unwrapped(_REQUEST_FOLLOWS.split(prompt)[-1])
    if _MACHINE_OPENING.match(text):
        return ""
    if text.startswith(_PLAN_FOLLOWS):
        text = _PLAN_FOLLOWS + _quoted(text.removeprefix(_PLAN_FOLLOWS))
    return _MACHINE_FOLLOWS.split(text, maxsplit=1)[0].strip()


def _quoted(text: str) -> str:
    return f"\n```\n{text.strip().replace('```', '')}\n```\n"


def _unwrapped(text: str) -> str:
    return _without_prefixes(_without_elements(_without_prefixes(_BLOCK.sub("", text))))


def _without_prefixes(text: str) -> str:
    return _PREFIXES.sub("", text, count=1)


def _without_elements(text: str) -> str:
    if "<" not in text:
        return text
    tags = list(_TAG.finditer(text))
    closings = _closings(tags)
    kept: list[str] = []
    at, fenced, opening = 0, False, True
    for tag in tags:
        if tag.start() < at:
            continue
        before, name, closing = text[at : tag.start()], tag["name"], closings.get(tag.start())
        opening = opening and not before.strip()
        fenced ^= not name
        put, at = tag[0], tag.end()
        if fenced or not name:
            pass
        elif _REQUEST_NAME.fullmatch(name) and not _SENDER.search(tag[0]):
            put = ""
        elif closing and (handling := _handling(tag, opening=opening)):
            put = _quoted(text[at : closing.start()]) if handling == "quoted" else ""
            at = closing.end()
        elif _is_cut_off(tag, opening=opening):
            put, at = "", at if tag[0].endswith("/>") else len(text)
        opening = opening and put != tag[0] and not _REQUEST_NAME.fullmatch(name or "")
        kept += before, put
    return "".join(kept) + text[at:]


def _is_cut_off(tag: re.Match[str], *, opening: bool) -> bool:
    """Say whether a tag that nothing closes starts a wrapper. After a person's words, it may be
    what they ask about, unless it has a line to itself."""
    around = tag.string[tag.start() - 1] + tag.string[tag.end() : tag.end() + 1]
    is_block = opening or around in ("\n\n", "\n\r")
    return bool(is_block and _COMPOUND.search(tag["name"]) and _WRAPPER_NAME.search(tag["name"]))


def _handling(tag: re.Match[str], *, opening: bool) -> Literal["dropped", "quoted"] | None:
    """Say whether to drop, quote or keep an element. Quoted text cannot request a skill by name."""
    name = tag["name"]
    if name.startswith("pasted") or _CHAT.match(tag[0]):
        return "quoted"
    if _SENDER.search(tag[0]):
        return "dropped"
    is_block = opening or tag.string[tag.start() - 1] == "\n"
    if _SUBJECT_NAME.fullmatch(name):
        return "quoted" if is_block or _COMPOUND.search(name) else None
    if _COMPOUND.search(name) or (is_block and _WRAPPER_NAME.search(name)):
        return "dropped"
    if is_block and not _HTML.fullmatch(name):
        return "dropped" if opening else "quoted"
    return None


def _closings(tags: list[re.Match[str]]) -> dict[int, re.Match[str]]:
    """Map the start of each opening tag to its closing tag.

    Hosts do not escape what they wrap, so an unmatched closing tag extends the element before it.
    """
    closings: dict[int, re.Match[str]] = {}
    unclosed: dict[str, list[int]] = defaultdict(list)
    last_closed: dict[str, int] = {}
    for tag in tags:
        name = tag["name"]
        if tag["closes"]:
            if unclosed[name]:
                last_closed[name] = unclosed[name].pop()
            if name in last_closed:
                closings[last_closed[name]] = tag
        elif name and not tag[0].endswith("/>"):
            unclosed[name].append(tag.start())
    return closings
