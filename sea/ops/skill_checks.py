"""The checks of `sea doctor` on skills: their files, links, lengths, duplicates and wording."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, get_args
from urllib.parse import unquote

import numpy as np
from markdown_it import MarkdownIt

from sea.engine import Engine
from sea.hosts.events import HookEvent
from sea.hosts.host import AgentHost, Listed, Listing
from sea.hosts.registry import AGENT_HOSTS, host_named
from sea.hosts.settings import text_at
from sea.hosts.surroundings import Surroundings
from sea.hosts.wiring import Site
from sea.index.entry import guided_profile
from sea.index.progress import Progress
from sea.index.terms import as_terms, split_words, term_of, terms_of
from sea.index.word_stats import SHARE, SUBJECT, word_stats
from sea.memory.references import missing_for
from sea.ops.cases import gather_cases
from sea.ops.connect import as_host_sees, host_listings
from sea.ops.connect_check import is_present
from sea.ops.connections import find_connections
from sea.ops.subjects import topic_clashes
from sea.ops.wording import Fix, command, quote, quoted_series
from sea.phrases import plural, series
from sea.routing.decision import Decision
from sea.routing.overlap import FILLER, competing_pairs
from sea.routing.router import Router
from sea.skills.library import Library
from sea.skills.skill import Skill
from sea.store.overrides import Overrides
from sea.text.files import file_stamp
from sea.turns.injection import Recipient, as_whole

Severity = Literal[
    "error",  # something does not work at all
    "warning",  # it works, but badly
    "advice",
]
# Of two findings of one severity, the earlier kind is the worse.
Kind = Literal[
    "model",
    "hook",
    "daemon",
    "judge",
    "index",
    "not_loaded",
    "empty",
    "host_listing",
    "too_long",
    "duplicate",
    "thin",
    "general",
    "topics",
    "unreached",
    "file",
    "broken_link",
    "requires",
    "cases",
]
# A plain relative path to a file or folder: no scheme, no placeholder, and more than a bare word.
_LOCAL_PATH = re.compile(r"(?![/~])(?=.*[./])[^:{}<>$*|\[\]\0]+")
# Each place where a link's target may stand, in code too.
_MAY_LINK = re.compile(r"(?m)(?:\]\(|^ {0,3}\[[^\]\n]+\]:)\s*+(?!https?:|#)([^\s)]+)")
DUPLICATE = 0.85  # of `Overlap.strength`; a text and its rewording can be under 0.9
_TRIGGERS_TRIED = 5
# The causes of a miss that better triggers could fix. Others, such as a mute, are not reported.
_TRIGGER_CAUSES = ("outranked", "under_threshold", "max_skills", "cold_topic")
_MIN_WORDS = 4  # that carry meaning
_MIN_WORDS_ALONE = 6  # if the skill has no triggers and no "When to use" either
_MIN_SPECIFIC_WORDS = 3
_MIN_BODY_WORDS = 100  # a shorter body gives no key words
_KEY_WORDS = 20  # of a body; a description that has none of them is about something else
_SUGGESTED_WORDS = 4


@dataclass(frozen=True, slots=True)
class Finding:
    severity: Severity
    kind: Kind
    problem: str
    fix: Fix
    skills: tuple[str, ...] = ()  # the ids of those that it concerns
    path: Path | None = None


def _warning(skill: Skill, kind: Kind, problem: str, fix: Fix) -> Finding:
    return Finding("warning", kind, problem, fix, (skill.id,), skill.path)


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    severities, kinds = get_args(Severity), get_args(Kind)
    return sorted(findings, key=lambda f: (severities.index(f.severity), kinds.index(f.kind)))


def check_warnings(library: Library) -> Iterator[Finding]:
    absent = {each.path: each for each in library.left_out}
    ids = {skill.path: skill.id for skill in library}
    for warning in library.warnings:
        severity: Severity = "warning"
        kind: Kind = "file"
        if left_out := absent.get(warning.path):
            severity, kind = ("warning", "duplicate") if left_out.skill else ("error", "not_loaded")
        name = left_out.id if left_out else ids.get(warning.path)
        problem, fix = _split_fix(str(warning.path) + " " + warning.message)
        yield Finding(severity, kind, problem, fix, (name,) if name else (), warning.path)


def check_files(library: Library) -> Iterator[Finding]:
    yield from check_warnings(library)
    if not library.skills:
        fix = Fix("Name their folder with --skills, or begin with SEA's own.", "sea add --starters")
        yield Finding("warning", "empty", "No skill was found.", fix)
    for skill in library:
        if missing := missing_for(skill, library):
            problem = f"{skill.id} requires {series(missing)}, which the library lacks."
            yield _warning(skill, "requires", problem, Fix("Install it.", "sea add SOURCE"))
    for fault in gather_cases(library).faults:
        yield Finding("warning", "cases", *_split_fix(fault))


def _split_fix(message: str) -> tuple[str, Fix]:
    """Split off the last sentence, which in SEA's errors is the fix."""
    problem, _, step = message.rpartition(". ")
    return (f"{problem}.", Fix(step)) if problem else (message, Fix("Correct the file."))


def check_links(skill: Skill, body: str) -> Iterator[Finding]:
    def is_there(target: str) -> bool:
        folders = (skill.folder, skill.real_path.parent)
        return any(os.path.exists(each / target) for each in folders)  # noqa: PTH110 - never raises

    if all(is_there(_path_in(each)) for each in _MAY_LINK.findall(body)):
        return  # the usual case, which avoids parsing the Markdown
    targets = dict.fromkeys(_link_targets(body))
    broken = [each for each in targets if _LOCAL_PATH.fullmatch(each) and not is_there(each)]
    if broken:
        problem = f"{skill.id} links to what is not there: {series(broken, 3)}."
        fix = Fix(f"Add it, or correct the link in {skill.path}.")
        yield _warning(skill, "broken_link", problem, fix)


def _link_targets(body: str) -> Iterator[str]:
    """Inline parsing is most of a run's time, so only blocks with a bracket get it."""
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


def check_listings(engine: Engine, given: Library | None = None) -> Iterator[Finding]:
    """Check the hosts that are installed; or, for a *given* library, each with its defaults."""
    scope = engine.scope
    served = {each.host.name for each in find_connections(scope) if not each.command.observe}
    for host in AGENT_HOSTS:
        if scope.host not in (None, host.name):
            continue
        if given:
            nowhere = Site(Surroundings.of(engine.home.run, {"HOME": str(engine.home.run)}))
            yield from _listing_overflow(
                host, host.listings(nowhere, list(map(_listed, given))), "advice"
            )
        elif host.name not in served and is_present(host, scope):
            yield from _listing_overflow(
                host, host_listings(as_host_sees(engine, host), host), "warning"
            )


def check_lengths(engine: Engine, given: Library | None = None) -> Iterator[Finding]:
    """Name each skill that is too long to paste, where the agent cannot load it either."""
    scope, settings = engine.scope, engine.settings.routing
    if settings.inject == "pointers":
        return
    connected = [each.host.name for each in find_connections(scope)] if given is None else []
    named = set()
    hosts = [scope.host] if scope.host else [*dict.fromkeys(connected), "json"]
    for host in map(host_named, hosts):
        where = host.title if isinstance(host, AgentHost) else "a gateway without reads_files"
        seen = as_host_sees(engine, host) if isinstance(host, AgentHost) else engine
        recipient = Recipient(host, HookEvent("message"), seen.scope, settings)
        for skill in seen.library if given is None else given:
            stamp = file_stamp(skill.real_path)
            if skill.key in named or not stamp or stamp[0] < host.cap // 2:  # avoids most reads
                continue
            if not recipient.how_to_load(skill) and host.length(as_whole(skill).text) > host.cap:
                named.add(skill.key)
                problem = (
                    f"{skill.id} is too long for the hook of {where}, which takes "
                    f"{host.cap // 1000} kB. The agent cannot load it from {skill.folder} either, "
                    "so it gets only a pointer."
                )
                fix = Fix("Link it into the host's own folder of skills, or shorten SKILL.md.")
                yield _warning(skill, "too_long", problem, fix)


def _listed(skill: Skill) -> Listed:
    when = text_at(skill.fields, "when_to_use")
    return Listed(skill.id, skill.description, skill.path, skill.automatic, when)


def _listing_overflow(
    host: AgentHost, listings: Sequence[Listing], severity: Severity
) -> Iterator[Finding]:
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


def check_duplicates(router: Router, progress: Progress) -> Iterator[Finding]:
    for skills in _groups_of_duplicates(router, progress):
        ids = tuple(skill.id for skill in skills)
        same = len({skill.description for skill in skills}) == 1
        likeness = "have the same description" if same else "say nearly the same"
        yield Finding(
            "warning",
            "duplicate",
            f"{series(ids)} {likeness}, so a message cannot tell them apart.",
            Fix("Say in each what sets it apart, or keep only one.", command("mute", *ids[1:5])),
            ids,
            skills[0].path,
        )


def _groups_of_duplicates(router: Router, progress: Progress) -> list[list[Skill]]:
    pairs = [
        (e.skill, e.rival) for e in competing_pairs(router, least=DUPLICATE, progress=progress)
    ]
    firsts: dict[str, Skill] = {}
    for skill in router.index.skills:
        if skill.automatic and skill.description:
            first = firsts.setdefault(" ".join(skill.description.casefold().split()), skill)
            pairs += [(first, skill)] if first is not skill else []
    groups: dict[Skill, frozenset[Skill]] = {}
    for pair in pairs:
        joined = frozenset(pair).union(*(groups.get(skill, ()) for skill in pair))
        groups.update(dict.fromkeys(joined, joined))
    rows = router.index.rows
    return [sorted(group, key=lambda s: rows[s.key]) for group in dict.fromkeys(groups.values())]


def check_topics(skill: Skill, overrides: Overrides) -> Iterator[Finding]:
    for clash in topic_clashes(overrides.hot_topics, overrides.cold_topics):
        fix = Fix("Take one of them out. This names their folder.", command("status", skill.id))
        yield _warning(skill, "topics", f"{skill.id}: {clash}", fix)


def check_triggers(router: Router, skill: Skill, overrides: Overrides) -> Iterator[Finding]:
    """Report a skill that most of its own triggers do not activate. Single words are not tried."""
    phrases = (*overrides.hot_topics, *guided_profile(skill, overrides).triggers)
    triggers = [each for each in phrases if len(split_words(each)) > 1][:_TRIGGERS_TRIED]
    missed: list[Decision] = []
    for tried, trigger in enumerate(triggers, start=1):
        decision = router.decide(trigger)
        verdict = decision.trace.verdict(skill.key)
        if verdict.cause in _TRIGGER_CAUSES and (verdict.rank or verdict.cold_topics):
            missed.append(decision)
        if 2 * (tried - len(missed)) >= len(triggers):
            return
    if missed:
        takers = Counter(each.activated[0] for each in missed if each.activated)
        names = [name for name, _ in takers.most_common()]
        goes_to = f" They go to {series(names, 3)}." if names else ""
        example = missed[0].message
        problem = (
            f"{skill.id} is not reached by {len(missed)} of the {len(triggers)} triggers tried, "
            f"such as {quote(example, 60)}.{goes_to}"
        )
        fix = Fix("Make them specific to this skill. See why.", command("why", skill.id, example))
        yield _warning(skill, "unreached", problem, fix)


def check_description(skill: Skill, overrides: Overrides, body: str) -> Iterator[Finding]:
    terms, key_words = set(terms_of(skill.description)), _key_words(body)
    has_triggers = skill.profile.has_triggers or bool(overrides.uses or overrides.hot_topics)
    advice = "Say what it does, and when to use it, in the words that people would type"
    if key_words:
        advice += f"; its body suggests {quoted_series(key_words[:_SUGGESTED_WORDS])}"

    def finding(severity: Severity, kind: Kind, fault: str, fix: Fix | None = None) -> Finding:
        problem = f"The description of {skill.id} {fault}: {quote(skill.description, 80)}"
        return Finding(severity, kind, problem, fix or Fix(f"{advice}."), (skill.id,), skill.path)

    if has_triggers and len(terms) < _MIN_WORDS:
        yield finding("advice", "thin", "tells a host too little, though SEA has its triggers")
    elif not has_triggers and len(terms) < _MIN_WORDS_ALONE:
        enrich = Fix(f"{advice}. Or have a model write triggers.", command("enrich", skill.id))
        yield finding("warning", "thin", "is too thin to route on", enrich)
    elif len(terms - FILLER) < _MIN_SPECIFIC_WORDS:
        yield finding("warning", "general", "is so general that it could be any skill's")
    elif _misses_subject(skill, terms - FILLER, key_words):
        yield finding("warning", "general", "has none of the words that its body is about")


def _misses_subject(skill: Skill, terms: set[int], key_words: list[str]) -> bool:
    """Words cannot be compared between a description in one script and a body in another."""
    comparable = any(word.isascii() == skill.description[:1].isascii() for word in key_words[:3])
    return comparable and terms.isdisjoint(map(term_of, key_words))


def _key_words(body: str) -> list[str]:
    """Return the words that are far commoner in *body* than elsewhere, the most typical first."""
    words = [word for word in split_words(body) if len(word) > 1 and not word.isdigit()]
    if len(words) < _MIN_BODY_WORDS:
        return []
    spellings = {term_of(word): word for word in reversed(words)}
    counts = Counter(term for term in map(term_of, words) if term not in FILLER)
    facts, uses = word_stats().facts(as_terms(list(counts))), np.array(list(counts.values()))
    keyness = uses * np.log1p(uses / len(words) / facts[:, SHARE]) * facts[:, SUBJECT]
    terms = list(counts)
    return [spellings[terms[at]] for at in (-keyness).argsort(kind="stable")[:_KEY_WORDS]]
