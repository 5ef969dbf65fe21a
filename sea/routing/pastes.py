"""Telling the request in a message from the logs, listings, documents and quotations in it."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from sea.index.terms import split_words

_MIN_PASTE_LINES = 20  # a shorter snippet is part of the request, and helps to route it
_END_LINES = 400  # beyond this many from either end, only lines that read as prose are examined
_MAX_CHARACTERS = 4000
_HEAD_CHARACTERS, _TAIL_CHARACTERS = 500, 400  # of a longer text; the model reads about 1,000
_NEAR = 8000  # characters
_FEW_WORDS = 6
_EXCERPT_LINES = 4

_LOG_START = re.compile(
    r"""\W{0,3}(?:\d{1,4}[-/:.]\d{1,2}[-/:.]\d|\d+\.\d{3}|[A-Z][a-z]{2}\ +\d{1,2}\ \d\d:)  # a time
      | \W{0,3}(?:TRACE|DEBUG|INFO|NOTICE|WARN|ERROR|FATAL|PASS|FAIL|[IWE]\d{4}\ )
      | \s*(?:at\ \S+[.(:]|File\ "|Traceback|Caused\ by|[\w.]+(?:Error|Exception):|\{"|```)
      | [\w./\\-]+\.\w+[:(]\d+  # a compiler's file and line
    """,
    re.VERBOSE,
)
_PROSE = re.compile(r"(?:[^\W\d][\w'’-]{0,30}+[,.]? ){3}|[\u3040-\ud7af]{4}")
_NO_DIGITS = str.maketrans("", "", "0123456789")
_NOT_A_LETTER = re.compile(r"[\d_]|[^\w\s,.'’?!，。、？！]|\.(?=\w)")
_POINTS_AT_PASTE = re.compile(
    r"(?i)\b(?:(?:what|why|how|fix|explain|debug|diagnose|look|see|getting|got)\b.*"
    r"\b(?:this|these|here|above|below|wrong)|logs?|errors?|traces?|output|fail\w*|crash\w*)\b"
)
_TROUBLE = re.compile(r"(?i)error|exception|fatal|fail|panic|denied|cannot|timed? ?out")

# These are matched in lowercased text.
_QUOTED = re.compile(
    r"""(?P<block>```.*?(?:```|\Z) | ^(?P<fence>~~~|'{3}).*?(?:^(?P=fence)|\Z)
        | ^[ \t]*(?:>|(?:\w+@\S+)?[$%❯]\ |[│⎿⏺]|//\ |\#\ )[^\n]* | ^@@\ -\d[^\n]*(?:\n[-+ ][^\n]*)*+
        | ^[^\w\n]{0,3}(?:\d{1,4}[-/:.]\d{1,2}[-/:.]\d+[^\n]{0,20}?\d\d:\d\d|\d\d:\d\d:\d\d
                         |[a-z]{3}\ +\d{1,2}\ \d\d:|[\d.]{7,15}\ -[ ]
                         |[iwe]\d{4}\ |npm\ (?:err|warn))[^\n]*
        | ^\[(?:trace|debug|info|notice|warn\w*|error|fatal|[\d.: ]+)\][^\n]*
        | ^[\w./\\-]{1,200}\.\w+[:(]\d+[^\n]* | ^\{"[^\n]* | <!--[^<>]{0,2000}-->)
      | (?<!\d)"[^"]{1,1000}" | “[^“”]{1,1000}” | „[^„“”]{1,1000}[“”]
      | «[^«»]{1,1000}» | »[^«»]{1,1000}«
      | 「[^「」]{1,1000}」 | 『[^『』]{1,1000}』 | `[^`\n]{1,1000}`
      | (?<![a-z0-9])['‘](?:[^'‘\n]|(?<=[a-z])'(?=[a-z])){1,400}+'(?![a-z])
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
# A person may have typed these, or pasted them.
_MAYBE_QUOTED = re.compile(
    r"""^(?:\ {4}|\t)[^\n]* | <(?P<tag>[a-z][\w-]{0,40})[^<>\n]{0,200}>[^<]{0,4000}+</(?P=tag)>
      | ^e?\ *(?:[\w.]{0,60}(?:error|exception)|warn(?:ing)?|hint|tip|fatal|usage|remote|assistant
                |system|\[[^\]\n]{1,60}\]):[^\n]*
      | ^(?:\[[^\]\n]{1,60}\]\ )?(?:info|warn|error|fatal|notice|trace)\ [^\n]*
      | ^[\w.-]{1,60}\ +\|\ [^\n]*  # one of several programs' output
      | ^[-\[ ]{0,20}(?:begin\ )?forwarded\ [\s\S]* | ^[^\n\[]{1,40}\[\d\d?:\d\d[ apm]*\]\n[^\n]*
      | ^(?:from|subject):\ [^\n]*\n(?:to|cc|date|sent|from|subject):\ [\s\S]*  # an e-mail
      | ^(?P<who>[^\W\d]{2,20}):\ (?:[^\n]*+\n[^\W\d]{2,20}:\ ){1,4}?[^\n]*+\n(?P=who):  # a chat
        [^\n]*(?:\n[^\W\d]{2,20}:\ [^\n]*)*+
      | (?:tradu[czi]\w{0,6}|übersetze|переведи|翻[译譯訳]|번역)[^\n:：]{0,40}[:：]\s*+[^\n]*
      | (?:\b(?:says|said|wrote|reads|logs?|output|error|e-?mail|message|ticket|readme|runbook
             |transcript|line|sentence|text[eo]?|comment|summari[sz]e|translate|explain|proofread
             |salida|mensaje|erro|sa[ií]da|mensagem|erreur|sortie|fehler\w*|meldung|ausgabe
             |nachricht|логи?|вывод|ошибк\w|сообщение|текст)\b
          |日志|日誌|[报報]错|错误|錯誤|[输輸]出|如下|ログ|エラー|出力|以下|로그|에러|오류|출력)
        [^\n:：]{0,40}[:：](?:[ \t]*\n\s*+(?:[^\n]+\n?)*+|[^\n]*)
    """,
    re.VERBOSE | re.MULTILINE,
)
_ONLY_A_NAME = re.compile(r"\W*(?:skills?|技能|スキル|스킬)?\W*")


class Quotations:
    """The parts of a lowercased message that are someone else's words."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._quoted = list(_QUOTED.finditer(text))
        self._unsure = list(_MAYBE_QUOTED.finditer(text))

    def around(self, start: int, end: int) -> Literal["quoted", "unsure"] | None:
        """Say whether this name is inside a quotation. Marks around a name alone make none."""
        text = self._text
        if quoted := _holding(self._quoted, start):
            first, last = quoted.span()
            if last - first == len(text):  # nobody else is there to have said it
                return "unsure"
            is_name = _ONLY_A_NAME.fullmatch(text, first, start) and (
                _ONLY_A_NAME.fullmatch(text, end, last) or (first and text[start] in "/$")
            )
            if quoted["block"] or not is_name:
                return "quoted"
        return "unsure" if _holding(self._unsure, start) else None


def is_pasted_line(message: str, at: int) -> bool:
    """Say whether the character *at* lies in a long paste, judging by the lines near it."""
    if message.count("\n", max(0, at - _NEAR), at + _NEAR) < _MIN_PASTE_LINES:
        return False
    before = message[max(0, at - _NEAR) : at].split("\n")[-2 * _MIN_PASTE_LINES :]
    after = message[at : at + _NEAR].rstrip().split("\n")[: 2 * _MIN_PASTE_LINES]
    pasted = _pasted([*before[:-1], before[-1] + after[0], *after[1:]])
    return pasted[len(before) - 1] and sum(pasted) >= _MIN_PASTE_LINES


def _holding(spans: Sequence[re.Match[str]], at: int) -> re.Match[str] | None:
    after = bisect_right(spans, at, key=re.Match.start)
    return spans[after - 1] if after and at < spans[after - 1].end() else None


def without_pastes(message: str) -> str:
    """Return what the person wrote, or its two ends. Most messages come back as they are."""
    own, pasted = split_pastes(message)
    is_bare = pasted and len(split_words(own[:400])) <= _FEW_WORDS
    if is_bare and (not own or _POINTS_AT_PASTE.search(own[:400])):
        # "Why does this fail?" has its subject in the paste.
        output = [line.strip()[:200] for line in pasted]
        kinds = {re.sub(r"\d+", "", line): line for line in filter(_TROUBLE.search, output)}
        own = "\n".join([own, *(list(kinds.values()) or output)[:_EXCERPT_LINES]]).strip()
    if len(own) > _MAX_CHARACTERS:
        own = own.strip()
        own = f"{own[:_HEAD_CHARACTERS]}\n\n{own[_HEAD_CHARACTERS:][-_TAIL_CHARACTERS:]}"
    return own


def split_pastes(message: str) -> tuple[str, list[str]]:
    """Return what the person wrote, and the lines of any long paste."""
    if message.count("\n") < _MIN_PASTE_LINES:
        return message, []
    lines = message.strip("\r\n").split("\n")
    if len(lines) > 2 * _END_LINES:
        middle = "\n".join(prose_lines(lines[_END_LINES:-_END_LINES]))
        lines[_END_LINES:-_END_LINES] = "", middle, ""
    marked = list(zip(lines, _pasted(lines), strict=True))
    pasted = [line for line, is_pasted in marked if is_pasted]
    if len(pasted) < _MIN_PASTE_LINES:
        return message, []
    return "\n".join(line for line, is_pasted in marked if not is_pasted).strip(), pasted


def prose_lines(lines: Sequence[str]) -> list[str]:
    """Return the lines that a person could have typed. Output repeats itself, but for numbers."""
    prose = [line for line in lines if _PROSE.match(line) and not _LOG_START.match(line)]
    shapes = [line[:200].translate(_NO_DIGITS) for line in prose]
    counts = Counter(shapes)
    return [line for line, shape in zip(prose, shapes, strict=True) if counts[shape] == 1]


def _pasted(lines: Sequence[str]) -> list[bool]:
    openings = [re.sub(r"\d+", "0", line[:40]).strip().partition(" ")[0] for line in lines]
    counts = Counter(openings)
    pasted = [
        bool(opening) and _is_output(line[:200], repeated=counts[opening] >= 5)
        for line, opening in zip(lines, openings, strict=True)
    ]
    for end in 0, -1:  # where the request stands, however many symbols it has
        pasted[end] &= counts[openings[end]] >= 5 or bool(_LOG_START.match(lines[end]))
    # Output has its plain sentences too. They are told from a request by what they touch.
    last = -1
    for at, line in enumerate(lines):
        if pasted[at] and last >= 0 and at - last <= 8:
            pasted[last:at] = [True] * (at - last)
        last = at if pasted[at] else last if line.strip() else -1
    return pasted


def _is_output(line: str, *, repeated: bool) -> bool:
    if _LOG_START.match(line):
        return True
    words = re.findall(r"\w+", line)
    small_words = len(words) - len(split_words(line))
    if small_words >= 2 and 5 * small_words >= len(words) and not line.startswith(("  ", "\t")):
        return repeated and bool(split_words(line.split()[0]))
    marks = len(_NOT_A_LETTER.findall(line))
    return repeated or line.startswith(("  ", "\t")) or (line.isascii() and 6 * marks > len(line))
