"""Telling "use the deploy skill" from "don't use it" and "what does the deploy skill do?".

Names are found first. The words on either side of each are then read in every language of
`languages.py`, since people mix them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from typing import Literal, NamedTuple

from sea.routing.languages import ENGLISH, LANGUAGES, Language
from sea.routing.pastes import Quotations, is_pasted_line
from sea.skills.skill import Skill

Naming = Literal["requested", "refused", "doubtful", "mentioned"]
# What shows that the words are a skill's name: the word "skill" or a sign; less so, the others.
_Mark = Literal["skill", "/", "$", "quotes", "compound", "none"]

_WEIGHT: dict[Naming, int] = {"mentioned": 0, "doubtful": 1, "requested": 2, "refused": 2}
_UNMARKED = ("quotes", "compound", "none")
_MAX_NAMES = 2000  # looked at in one message
_MAX_READINGS = 200  # of those that have a mark or a verb beside them
_REACH = 160  # characters on either side of a name
_NEAR = 40  # the same, for a verb

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = "[a-zß-ÿ\u0430-\u0451]"
_EDGE = f"(?:(?<!{_LETTER})|(?!{_LETTER}))"  # \b, but it holds within text that has no spaces
_TOKEN = re.compile(rf"[{_CJK}]|[^\W_{_CJK}]+")
_QUOTES = "`'\"“”‘’*«»„「」『』【】《》[]"
_SKILL = "|".join(dict.fromkeys(each.skill for each in LANGUAGES))
_IN_A_WORD = re.compile(r"[a-z0-9_][-_.:/@=]$|[-_.~/\\@#=]/$|[a-z0-9]\$$|[-_.\\@#=]$")
_WORD_GOES_ON = re.compile(r"[-_./:=@](?!skills?\b)[a-z0-9]|[/=]|\(\)")
_CLAUSE_END = re.compile(r"[.!?;:,](?=\s|$)|[\n()。！？，；：、（）¿¡]|(?:^|\s)[—–-]+\s|—|\bbut\b")
_WEB = re.compile(
    r"\b(?:get|post|put|patch|delete|curl|https?|urls?|endpoints?|routes?|page|path|folder"
    r"|directory|cd|ls|200|30[12]|40[0-5]|429|50[0-4])\b"
    "|接口|路由|路径|页面|エンドポイント|엔드포인트"
)
_PLACE = "(?:in|into|to|at|under|from|on)"
_NEW_START = re.compile(r"\b(?:so|please|pls)\b")  # of a clause, where people leave out the comma
_PLEASE = "(?:please|pls|por favor|bitte|stp|svp|s'il (?:te|vous) pla[iî]t|пожалуйста)"
# Words that may stand between a verb and its object: ", please,", "(...)" and "not this, but".
_ASIDE = re.compile(rf", {_PLEASE},$| ?\([^()]*\)| (?:nicht|не) [^,]{{1,40}}, (?:sondern|а)\b")
# What parts a word from the one that it governs: a wrapped line, or a list under a heading.
_LINE_BREAK = re.compile(
    r"[:：]\s*(?:(?:[-*•]|\d+\.) [^\n]*\n)*(?:[-*•]|\d+\.) |(?:(?<=do not)|(?<=n't))\n"
)
_EMPHASIS = re.compile(r"\*+|\b_+|_+\b")
_QUESTION = re.compile(r"[^.!。\n]*[?？]")


@dataclass(slots=True)
class Names:
    """A tree of the words of skills' names."""

    row: int | None = None  # of the skill whose name ends here
    longer: dict[str, Names] = field(default_factory=dict)


class _Found(NamedTuple):
    row: int
    start: int  # with any sign before it
    end: int
    mark: _Mark


def name_table(skills: Sequence[Skill]) -> Names:
    """Index each way of naming a skill by its row. An id outranks another skill's alias."""
    short: dict[str, list[int]] = {}
    for row, skill in enumerate(skills):
        if ":" in skill.id:
            short.setdefault(skill.id.rpartition(":")[2], []).append(row)
    last_first = list(enumerate(skills))[::-1]
    root = Names()
    for name, row in (
        *((name, rows[0]) for name, rows in short.items() if len(rows) == 1),
        *((name, row) for row, s in last_first for name in (*s.aliases, s.host_name) if name),
        *((skill.id, row) for row, skill in last_first),
    ):
        node = root
        for word in _TOKEN.findall(name.lower()):
            node = node.longer.setdefault(word, Names())
        node.row = row
    return root


def find_namings(message: str, names: Names) -> dict[int, Naming]:
    """Return the rows of the skills that *message* names as skills, and how it names them."""
    text = message.replace("İ", "I").lower()  # as long as the message
    text = text.replace("’", "'").replace("´", "'").replace("n`t", "n't")
    if not (found := _find_names(message, text, names)):
        return {}
    readings = islice(_readings(text, _lists(text, found)), _MAX_READINGS)
    if not (named := [(name, naming) for name, naming in readings if naming]):
        return {}
    quotations = Quotations(text)
    unquoted = {each.row for each in found if not quotations.around(each.start, each.end)}
    namings: dict[int, Naming] = {}
    for name, naming in named:
        quoting = quotations.around(name.start, name.end)
        if quoting and name.row in unquoted:  # the person's own use of the name decides
            continue
        if quoting == "quoted":
            naming = "mentioned"
        elif naming == "requested" and (quoting or is_pasted_line(message, name.start)):
            naming = "doubtful"
        if _WEIGHT[naming] >= _WEIGHT[namings.get(name.row, "mentioned")]:
            namings[name.row] = naming
    return namings


def _find_names(message: str, text: str, names: Names) -> list[_Found]:
    found: list[_Found] = []
    starts = [token.start() for token in _TOKEN.finditer(text) if token[0] in names.longer]
    if len(starts) > _MAX_NAMES:  # as in a log, so each wording is looked at once
        wordings = {text[max(0, at - _NEAR) : at + _NEAR]: at for at in starts}
        starts = sorted({re.sub(r"\d+", "", each): at for each, at in wordings.items()}.values())
        del starts[_MAX_NAMES // 2 : -_MAX_NAMES // 2]
    for start in starts:
        row, end = _longest_name(text, start, names)
        if row is None or (found and start < found[-1].end):
            continue
        before, name = text[max(0, start - 2) : start], text[start:end]
        if text.startswith("/skill.md", end):
            path = text[max(0, start - _REACH) : end].split()[-1].lstrip(_QUOTES)
            if "://" not in path:
                found.append(_Found(row, end - len(path), end + len("/skill.md"), "skill"))
        elif _IN_A_WORD.search(before) or before == ":/" or _WORD_GOES_ON.match(text, end):
            continue
        elif before.endswith("/"):
            found.append(_Found(row, start - 1, end, "/"))
        elif before.endswith(('"', "“")) and text.startswith(('"', "”"), end):
            found.append(_Found(row, start, end, "quotes"))
        elif not before.endswith("$"):
            found.append(
                _Found(row, start, end, "compound" if re.search("[-_:]", name) else "none")
            )
        elif not message[start:end].isupper():  # or it is a shell variable
            found.append(_Found(row, start - 1, end, "$"))
    return found


def _longest_name(text: str, at: int, node: Names) -> tuple[int | None, int]:
    row, end = None, at
    while (token := _TOKEN.match(text, at)) and token[0] in node.longer:
        node, at = node.longer[token[0]], token.end()
        if node.row is not None:
            row, end = node.row, at
        at += text[at : at + 1] in "-_:/. "
    return row, end


def _lists(text: str, found: list[_Found]) -> list[list[_Found]]:
    """Group the names of "a, b and c", which share one verb."""
    article = f"(?:(?:{_any('article')}|{_any('filler')}) )?"
    joint = f"(?:{_SKILL})? ?,? ?(?:{_any('conjunction')}|、) ?{article}(?:{_SKILL})?"
    lists: list[list[_Found]] = []
    for name in reversed(found):
        if lists and lists[-1][0].start - name.end < _NEAR:
            later, gap = lists[-1], _plain(text[name.end : lists[-1][0].start])
            signed = later[0].mark == name.mark and name.mark in "/$"
            if (
                (gap == "," and (signed or len(later) > 1))
                or (signed and text[name.end : later[0].start] == " ")
                or _pattern(joint).fullmatch(gap)
            ):
                later.insert(0, name)
                continue
        lists.append([name])
    return lists[::-1]


def _readings(text: str, lists: list[list[_Found]]) -> Iterator[tuple[_Found, Naming | None]]:
    for names in lists:
        start, end = names[0].start, names[-1].end
        before = _ASIDE.sub("", _plain(text[max(0, start - _REACH) : start]))
        after = _plain(text[end : end + _REACH])
        leading = _pattern(f"{_EDGE}(?:{_SKILL}) ?:?$").search(before, len(before) - _NEAR)
        trailing = _pattern(rf"-? ?(?:{_SKILL}){_EDGE}(?![/.-]\w)").match(after)
        if trailing and trailing[0].endswith("skills") and len(names) == 1:
            trailing = None  # "my writing skills"
        before = before[: leading.start()].rstrip(" ") if leading else before
        after = after[trailing.end() :].lstrip(" ") if trailing else after
        for place, name in enumerate(names):
            is_listed = name != names[-1]
            is_skill = (
                trailing
                or (is_listed and text.startswith(" skill", name.end))
                or (leading and (not place or "skills" in leading[0]))
            )
            mark: _Mark = "skill" if is_skill else name.mark
            if mark in ("compound", "none") and not _has_verb(before, after):
                continue
            naming = _Sentence(before, after, mark, is_listed=is_listed).naming()
            # "use debug and deploy" may be one order or two.
            yield name, "doubtful" if naming == "requested" and place and mark == "none" else naming


def _has_verb(before: str, after: str) -> bool:
    """A quick test, which spares most plain words a reading in every language."""
    verbs = _pattern(f"{_EDGE}(?:{_any('use')}|{_any('run')}|using)")
    return bool(verbs.search(before, len(before) - _NEAR)) or _starts(
        f"{_any('use_after')}|{_any('refuse_after')}", _CLAUSE_END.split(after, maxsplit=1)[0]
    )


class _Sentence:
    """The text on either side of a name, without the word "skill"."""

    def __init__(self, before: str, after: str, mark: _Mark, *, is_listed: bool) -> None:
        self.before, self.after, self.mark = before, after, mark
        self.is_marked = mark not in _UNMARKED
        self.clause = _CLAUSE_END.split(before)[-1].lstrip(" -*•[]")  # up to the name
        self.rest = _CLAUSE_END.split(after, maxsplit=1)[0].strip()  # of that clause
        self.is_question = after.removeprefix(self.rest).lstrip(" ").startswith(("?", "？"))
        self.is_question |= self.rest.endswith(("吗", "嗎"))
        words = f"a{self.clause}{self.rest}"
        self.languages = [each for each in LANGUAGES if _pattern(each.script).search(words)]
        is_last = not _TOKEN.search(self.rest)
        self.name_has_ended = is_listed or is_last or _starts(_any("follows"), self.rest)

    def naming(self) -> Naming | None:
        """Say how the name is meant. None if it is only a word, or a path."""
        if self.mark == "/" and (
            _WEB.match(self.after.lstrip(": ")) or _ends(_WEB.pattern, self.clause)
        ):
            return None
        if any(map(self._refuses, self.languages)):
            return "refused"
        orders = set(map(self._order, self.languages))
        if self.mark == "quotes" and orders.isdisjoint(("requested", "doubtful")):
            return "mentioned"
        if "mentioned" in orders:
            return "mentioned" if self.is_marked else None
        if orders != {None}:
            return "requested" if "requested" in orders else "doubtful"
        return self._without_verb() if self.is_marked else None

    def _refuses(self, language: Language) -> bool:
        verbs = f"(?:{language.use}|{language.run})"
        # A name that stands alone is the topic of the next clause: "deploy skill: don't use it".
        is_topic = not self.rest and not _has_verb(self.clause, "")
        if _starts(language.refuse_after, self.after.lstrip(",: ") if is_topic else self.rest):
            return True
        if _has(language.refuse_around, f"{self.before}<>{self.rest}"):
            return True
        before = _LINE_BREAK.sub(" ", self.before).removesuffix(":")
        if _before_name(language, language.refuse.replace("{verb}", verbs), before):
            return self.mark != "none" or self.name_has_ended
        if _starts(language.without_after, self.rest):
            return self.is_marked or bool(_before_name(language, language.use, self.clause))
        without = _before_name(language, language.without, self.clause)
        # A plain name needs a clause of its own: "use debug, not deploy".
        return bool(without and (self.is_marked or (self.name_has_ended and not without.start())))

    def _order(self, language: Language) -> Naming | None:
        """Say how far a verb of this language makes the clause an order. None if it has none."""
        use = _before_name(language, language.use, self.clause)
        verb = use or _before_name(language, language.run, self.clause)
        by = not verb and self.is_marked and _before_name(language, language.by, self.clause)
        is_noun = bool(verb and self.mark == "none" and _ends(language.article, self.clause))
        if is_noun and not use:
            return None
        if verb and not (self.is_marked or self.name_has_ended):
            return "doubtful" if self.mark == "compound" else None
        if found := verb or by:
            head = self.clause[: found.start()].strip()
            is_led = not head or _has(language.lead, head) or _starts(_PLEASE, self.rest)
            is_led = is_led or _ends(language.imperative, found["words"])
            is_clear = bool((is_led or by) and (use or self.mark != "none") and not is_noun)
            # The verb may be the subject of another: "using the deploy skill broke it".
            if not (head or self.name_has_ended):
                is_clear = is_clear and not (by or _starts(language.talk_after, self.rest))
            if self.mark == "/" and not use and not found[0].startswith("run"):
                is_clear = is_clear and not self._is_among_paths()  # "call /deploy"
        elif _starts(language.use_after, self.rest) or (
            self.is_marked and _starts(language.by_after, self.rest)
        ):
            head, is_clear = self.clause, True
        else:
            return None
        if self.is_question and language.lead and not _has(language.lead, head):
            is_clear = False  # unlike "can you use it?"
        earlier = self.before.removesuffix(self.clause) + head
        head = _NEW_START.split(head)[-1].strip()
        if _has(language.talk, head) or _is_reported(language, earlier):
            return "mentioned"
        return "requested" if is_clear and not _has(language.hedge, head) else "doubtful"

    def _without_verb(self) -> Naming | None:
        opens = self.mark != "skill" and not self.clause  # then what follows is its arguments
        if _starts(ENGLISH.talk_after, self.rest) or any(
            _is_reported(each, self.before) or (not opens and self._is_talk(each))
            for each in self.languages
        ):
            return None if self.mark == "/" and _ends(_PLACE, self.clause) else "mentioned"
        if self.mark == "skill":
            if not self.clause and _starts(f":|,? ?{_PLEASE}", self.after):
                return "requested"
            return "mentioned" if _QUESTION.match(self.after) else "doubtful"
        if self.mark == "$" or not self.before or self.before.endswith("\n\n"):
            return "requested"
        if self.before.endswith("("):
            return "doubtful"
        is_led = opens or any(_ends(each.lead, self.clause) for each in self.languages)
        return "requested" if is_led and not self._is_among_paths() else "doubtful"

    def _is_talk(self, language: Language) -> bool:
        return bool(
            _has(language.talk, self.clause)
            or _before_name(language, language.about, self.clause)
            or _starts(language.talk_after, self.rest)
        )

    def _is_among_paths(self) -> bool:
        return bool(_WEB.search(f"{self.before} {self.after}"))


def _is_reported(language: Language, text: str) -> bool:
    return bool(language.says) and _ends(
        f"(?:{language.says}) ?[:,：，]?(?: please)?", text.strip()
    )


def _plain(text: str) -> str:
    """Drop emphasis and the quotation marks at either end, and leave one space between words."""
    return re.sub(r"[^\S\n]+", " ", _EMPHASIS.sub("", text)).strip(f"{_QUOTES} ")


def _before_name(language: Language, words: str, text: str) -> re.Match[str] | None:
    if not words:
        return None
    between = f"{language.article}|{language.filler}"
    pattern = rf"{_EDGE}(?P<words>{words}){_EDGE}(?: ?(?:{between})){{0,3}}\Z"
    return _pattern(pattern).search(text, len(text) - 2 * _NEAR)


def _has(words: str, text: str) -> bool:
    return bool(words and _pattern(f"{_EDGE}(?:{words}){_EDGE}").search(text))


def _starts(words: str, text: str) -> bool:
    return bool(words and _pattern(f"(?:{words}){_EDGE}").match(text))


def _ends(words: str, text: str) -> bool:
    return bool(words and _pattern(f"{_EDGE}(?:{words})$").search(text))


@cache
def _any(column: str) -> str:
    """Join one column of the table, over all languages."""
    return "|".join(filter(None, (getattr(each, column) for each in LANGUAGES)))


@cache
def _pattern(pattern: str) -> re.Pattern[str]:
    """Most messages name no skill, so each pattern is compiled when it is first needed."""
    return re.compile(pattern)
