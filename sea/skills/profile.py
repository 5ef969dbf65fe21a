"""What a skill is for, and what it is not for, read from the skill's own words."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from msgspec import Struct

from sea.text.markdown import split_sections, split_sentences
from sea.text.patterns import lazy_pattern

PROFILE_VERSION = 3  # raise it when a skill would get another profile: caches are keyed on it

_MAX_LINES = 24  # of each kind
_MAX_LINE_CHARS = 1000
_MAX_SOURCE_CHARS = 6000  # of one field or section
_MAX_TOPIC_WORDS = 7
_SLOGAN_WORDS = 12  # a description this short may say nothing of when the skill is wanted

_NAME_GAPS = str.maketrans("-_:/", "    ")
_TRIGGER_KEYS = {"trigger", "triggers", "trigger_phrases", "trigger_keywords", "activates_for"}
_USE_KEYS = {"when_to_use", "use_when"}
_AVOID_KEYS = {"when_not_to_use", "not_for", "anti_triggers", "suppresses_for"}
_TAG_KEYS = {"tags", "keywords"}

_PURPOSE_HEADING = lazy_pattern(
    r"(\w+ )?purpose\b|what (this|it)( skill)?( is|.s) for|why (this|it)( skill)? exists"
)
_AVOID_HEADING = lazy_pattern(
    r"when not to|when to (avoid|skip)|(do not|don.t|never) (use|activate|trigger|invoke)"
    r"|not (for|when)\b|out of scope|anti.?triggers|(avoid|skip|suppress(es)?) (for|when|if)"
)
_USE_HEADING = lazy_pattern(
    r"when to (use|apply|activate|invoke|trigger|reach|call|load|summon|bring)(?!.* (vs|which))"
    r"|when (this|it)\b.* (applies|activates|helps|fits|triggers)"
    r"|(use|activate|invoke|apply|reach for)( this| it| me)?( skill| lens)? (when|for|if)"
    r"|(example |activation )?trigger(s| phrases| conditions| words)?$"
    r"|activation$|(activates|triggers?) (for|when|on)|(best|good|useful) (for|when)|when$"
)
_NOT_FOR = lazy_pattern(
    r"(?i:\b(?:(?:do not|don['’]t|never|should not|must not)(?: be)? "
    r"(?:use|trigger|activate|invoke|load|apply)[sd]?\b(?: (?:this skill|this|it))?"
    r"|not (?:intended |meant |suitable |designed |used )?(?:for|when)\b"
    r"|skip (?:this skill |this |it )?(?:for|when|if)\b|when not to use\b|avoid (?:for|when)\b)"
    r"|(?:^|(?<=[;—] ))(?:does not|doesn['’]t|excludes|out of scope)\b)"
)
_REDIRECT = lazy_pattern(
    r"^For .{3,200}?(?:, (?:see|use|prefer|hand off to) | (?:see|use) \S+(?:[.;]|$))"
    r"|→ ?[\w-]+\.?$|\binstead\W*$"
)
_REFERRAL = lazy_pattern(
    r"(?i)(?:see|use|prefer|hand off to) \S+(?: instead| skill)?$|that is|those are"
)
_REFERRED = lazy_pattern(  # the other skill's name is one more word for its job
    r"(?i) ?\((?:use|see) ([\w:/-]+)[^()]*\)"
    r"|[,;]? (?:use|see) ([\w:/-]+)(?: skill)?(?: instead)?\.?$"
)
_NEXT_JOB = lazy_pattern(r"[;；]|\s[—–→]\s|,? or (?=for |when )|, (?=or |nor |for |when )")
_ADVICE = lazy_pattern(r"(?i)(?:do not|don['’]t)\b")
_NEGATION = lazy_pattern(r"(?i)\b(?:no|not|cannot|unrelated)\b|n['’]t\b")
_LABEL = lazy_pattern(r"(?m)^(?:\*\*([^*\n]{3,40}?):?\*\*:?|([A-Z][\w ']{2,30}):$) *")
_QUOTED = lazy_pattern(
    r"""(?<!\w)(?:"([^"\n]{3,120})"|“([^”\n]{3,120})”|'((?:[^'\n]|(?<=\w)'(?=\w)){3,120})')(?!\w)"""
    r"|「([^」\n]{2,120})」"
)
_CODE = lazy_pattern(r"(?ms)^[^\S\n]*+```.*?(?:^[^\S\n]*+```|\Z)")
_BULLET = lazy_pattern(r"^\s*(?:[-*+•]|\d+[.)])\s+")
_MARKUP = lazy_pattern(r"\*\*|__|`|^>\s*|\]\([^)\s]*\)|\[(?=[^\]\n]{1,200}\]\()")
_CLAUSE_END = lazy_pattern(r"[,;:()、，；]|\s[—–→-]\s|\s(?:or|and)\s|[.!?。]+(?:\s|$)")
_LEAD_IN = lazy_pattern(
    r"(?i)^(?:(?:also|always|use[sd]?|this|skill|it|when(?:ever)?|if|for|on|or|and|an?|the|users?"
    r"|someone|they|you|is|are|has|have|wants?|needs?|asks?|says?|mentions?|to|about|with|be"
    r"|triggers?|covers?|do|does|not|don['’]t|never|skip|e\.g\.)\s+)+"
)


class Profile(Struct, frozen=True, array_like=True):
    purpose: str = ""  # the description without what the skill is not for, then any "Purpose"
    uses: tuple[str, ...] = ()  # situations: `when_to_use` and the lines of "When to Use"
    triggers: tuple[str, ...] = ()  # what people say: trigger keys and quoted phrases
    avoid: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    hot_topics: tuple[str, ...] = ()  # topics are excerpts of the fields above, word for word
    cold_topics: tuple[str, ...] = ()
    has_triggers: bool = False  # its author gave some: in keys, in quotes or under "When to Use"


def build_profile(name: str, description: str, fields: Mapping[str, Any], body: str) -> Profile:
    purpose_lines, use_lines, avoid_lines = _body_lines(body)
    purpose, not_purpose = _split_uses([*_lines(description), *purpose_lines[:3]])
    use_lines = [*_field_lines(fields, _USE_KEYS), *use_lines]
    phrases = [*_field_phrases(fields, _TRIGGER_KEYS), *_quoted(purpose)]
    has_triggers = bool(use_lines or _distinct(phrases))
    if not use_lines and len(description.split()) <= _SLOGAN_WORDS:
        use_lines = [line for line in _lines(body) if line not in avoid_lines][:8]
    uses, not_uses = _split_uses(use_lines)
    avoid = _distinct([*not_purpose, *_field_lines(fields, _AVOID_KEYS), *not_uses, *avoid_lines])
    triggers = _distinct([*phrases, *_quoted(uses)])
    tags = _distinct(_field_phrases(fields, _TAG_KEYS))
    return Profile(
        purpose=" ".join(_distinct(purpose)),
        uses=_distinct(uses),
        triggers=triggers,
        avoid=avoid,
        tags=tags,
        hot_topics=_topics([*triggers, *uses, *purpose, *tags, name_words(name)], 5),
        cold_topics=_topics((_NOT_FOR.sub("", line) for line in avoid), 3),
        has_triggers=has_triggers,
    )


def excluded_jobs(avoid: Iterable[str]) -> list[str]:
    """Return each job that the skill is not for, apart: one line often lists several.

    Advice ("don't optimise too early") and a negated condition ("there is no pull request") are
    left out. Both name the skill's own job, and a vector does not show the negation.
    """
    lines = (
        _NOT_FOR.sub("", _REFERRED.sub(lambda m: f" ({name_words(m[1] or m[2])})", line))
        for line in avoid
    )
    clauses = (clause.strip() for line in lines for clause in _NEXT_JOB.split(line))
    jobs = (
        _LEAD_IN.sub("", f"{each} ").strip(" .:")
        for each in clauses
        if not (_REFERRAL.match(each) or _ADVICE.match(each))
    )
    named = (job for job in jobs if any(map(str.isalpha, job)) and not _NEGATION.search(job))
    return list(_distinct(named))


def name_words(name: str) -> str:
    return " ".join(name.translate(_NAME_GAPS).split())


def _body_lines(body: str) -> tuple[list[str], list[str], list[str]]:
    """Return the lines under the headings of purpose, of uses, and of what to avoid."""
    purpose: list[str] = []
    uses: list[str] = []
    avoid: list[str] = []
    kinds = (_AVOID_HEADING, avoid), (_USE_HEADING, uses), (_PURPOSE_HEADING, purpose)
    for headings, text in _labelled_texts(body):
        titles = (re.sub(r"^[\W\d]+|\W+$", "", each[:200].lower()) for each in headings)
        under = (lines for title in titles for pattern, lines in kinds if pattern.match(title))
        lines = next(under, None)
        if lines is not None and len(lines) < _MAX_LINES:
            lines += _lines(text)
    return purpose, uses, avoid


def _labelled_texts(body: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yield each stretch of *body* with its headings, nearest first. "**Use when:**" is one too."""
    for section in split_sections(body):
        heading = section.path[-1:]
        opening, *labelled = _LABEL.split(section.content)
        yield heading, opening
        for at in range(0, len(labelled), 3):
            bold, plain, text = labelled[at : at + 3]
            yield (bold or plain, *heading), text


def _lines(text: str) -> list[str]:
    """Return the sentences and list items of Markdown prose, without code, tables and markup."""
    prose = _CODE.sub("\n", text[:_MAX_SOURCE_CHARS])
    paragraphs = [""]
    for line in prose.splitlines():
        if not any(map(str.isalnum, line)) or line.lstrip().startswith(("|", "<", "#")):
            paragraphs.append("")
        elif _BULLET.match(line):
            paragraphs.append(_BULLET.sub("", line))
        else:
            paragraphs[-1] += f" {line}"
    unwrapped = "\n".join(_MARKUP.sub("", " ".join(each.split())) for each in paragraphs)
    return split_sentences(unwrapped)


def _split_uses(lines: Iterable[str]) -> tuple[list[str], list[str]]:
    """Return the lines on what a skill is for, and those on what it is not for."""
    wanted: list[str] = []
    unwanted: list[str] = []
    under_not_for = False
    for line in lines:
        denial = _NOT_FOR.search(_QUOTED.sub(lambda quote: "_" * len(quote[0]), line))
        if line.endswith(":"):  # it introduces a list, and says nothing itself
            under_not_for = denial is not None
            if under_not_for or len(line.split()) <= 10:
                continue
        if under_not_for or (not denial and _REDIRECT.search(line)):
            unwanted.append(line)
        elif denial:
            before = line[: denial.start()].rstrip(" ,;(—–-")
            wanted += [f"{before}."] if " " in before else []
            unwanted.append(line[denial.start() :])
        else:
            wanted.append(line)
    return wanted, unwanted


def _field_values(fields: Mapping[str, Any], keys: set[str]) -> Iterator[str]:
    metadata = fields.get("metadata")
    for mapping in fields, metadata if isinstance(metadata, Mapping) else {}:
        for key, value in mapping.items():
            if str(key).lower().replace("-", "_") in keys:
                yield from islice(_strings(value), 4 * _MAX_LINES)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value[:_MAX_SOURCE_CHARS]
    elif isinstance(value, Mapping):
        for key, inner in value.items():
            if not re.search(r"(?i)anti|not|negative|exclude|files|paths", str(key)):
                yield from _strings(inner)
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from _strings(inner)


def _field_lines(fields: Mapping[str, Any], keys: set[str]) -> list[str]:
    return [line for value in _field_values(fields, keys) for line in _lines(value)]


def _field_phrases(fields: Mapping[str, Any], keys: set[str]) -> list[str]:
    """A lone string is a list with commas; in a real list a comma is part of its phrase."""
    values = list(_field_values(fields, keys))
    phrases = re.split(r"[,;\n、，]", values[0]) if len(values) == 1 else values
    return [phrase.strip(" \"'") for phrase in phrases]


def _quoted(lines: Iterable[str]) -> list[str]:
    return ["".join(groups).strip(" ,.") for line in lines for groups in _QUOTED.findall(line)]


def _topics(lines: Iterable[str], limit: int) -> tuple[str, ...]:
    """Pick short clauses; lone words and the starts of long clauses only make up the number."""
    clauses = (clause for line in lines for clause in _CLAUSE_END.split(line))
    subjects = (f"{clause.strip()} " for clause in clauses if not _REFERRAL.match(clause.strip()))
    phrases = (_LEAD_IN.sub("", subject).strip(" \"'“”?") for subject in subjects)
    words = [phrase.split() for phrase in phrases if sum(map(str.isalpha, phrase)) > 2]
    words.sort(key=lambda each: not 2 <= len(each) <= _MAX_TOPIC_WORDS)
    return _distinct(" ".join(each[:_MAX_TOPIC_WORDS]) for each in words)[:limit]


def _distinct(lines: Iterable[str]) -> tuple[str, ...]:
    first_spelling: dict[str, str] = {}
    for line in lines:
        if tidy := " ".join(line.split())[:_MAX_LINE_CHARS]:
            first_spelling.setdefault(tidy.casefold(), tidy)
    return tuple(first_spelling.values())[:_MAX_LINES]
