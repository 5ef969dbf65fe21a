"""Finding what may be a skill's name in prose. Whether it is one is settled when it is read.

"code-review" is a name wherever it stands. "deploy" is one only where it is marked as such.
Every skill is searched, so a pattern begins with a fixed character or is shown only likely words.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from sea.text.encoding import encodable
from sea.text.markdown import without_code

MAX_CHARS = 128

_WORD = r"[^\W_]{1,64}+"
_NAME = rf"{_WORD}(?:[-_:]{_WORD}){{0,12}}+"
_COMPOUND = re.compile(rf"(?<![\w-]){_WORD}(?:[-:]{_WORD}){{1,12}}+(?![\w-])")
# The name is all of the verb's object: "run deploy first", but not "run deploy scripts".
_CLAUSE_END = (
    r"(?=[.,;)](?!\w)|[ \t]*+(?:\n|$)| (?:after(?:wards)?|and|before|first|for|if|instead|next"
    r"|once|or|to|when|with)\b)"
)
_LEAD_INS = ("see", "see also", "use", "run", "invoke", "load", "hand over to", "hand off to")
_MARKED = tuple(
    map(
        re.compile,
        (
            rf"`[/$]?([^`\n]{{1,{MAX_CHARS}}})`",
            rf"\[\[([^\[\]|#\n]{{1,{MAX_CHARS}}})",
            rf"/(?<![^\s(]/)({_NAME})(?![/\w])",
            rf"\$(?<![^\s(]\$)({_NAME})(?![/\w])",
            rf"\.\./({_NAME})(?![.\w])",
            r"\*\*([a-z]{2,64})\*\*",  # in lower case; with a capital, it is only a label
            rf"skills/({_NAME})(?![.\w])",
            rf"kill(?<=\b[Ss]kill):? [*\"'“‘]{{1,2}}({_NAME})",
            *(
                rf"{lead[1:]}(?<=\b(?i:{lead})) ([a-z]{_NAME}){_CLAUSE_END}"  # fixed start
                for lead in _LEAD_INS
            ),
        ),
    )
)
_THE_WORD_SKILL = re.compile(r" skill\b")
_WORDS_IN_A_TITLE = 4
_LIST_OF_SKILLS = re.compile(
    r"(?:elated(?<=\b[Rr]elated)(?: [Ss]kills)?|ee(?<=\b[Ss]ee) [Aa]lso)(?=[:*\r\n])"
    r"[:*]*+(.*+(?:\s*\n *[-*+] .*+)*+)"
)
_LIST_ITEM = re.compile(rf"(?:^|,(?: and| or)?|\n *[-*+]) *+[*\[]*+({_NAME})(?! \w)")
_SPELT_AS_NAME = re.compile(rf"{_WORD}(?:[-:/]{_WORD})*+")
_ADDRESS = re.compile(r"://\S+")


def plain_name(name: str) -> str:
    """One spelling for "Code Review", "code_review" and "code-review"."""
    return "-".join(encodable(name).casefold().replace("_", " ").split())


def prose_of(lead: str, body: str) -> str:
    """Leave out code and web addresses, which are full of words that only look like names."""
    return _ADDRESS.sub(" ", f"{lead}\n{without_code(body)}")


def marked_names(prose: str) -> Iterator[str]:
    marked = [name for pattern in _MARKED for name in pattern.findall(prose)]
    marked += [name for each in _LIST_OF_SKILLS.findall(prose) for name in _LIST_ITEM.findall(each)]
    names = map(plain_name, dict.fromkeys([*marked, *_called_a_skill(prose)]))
    yield from (name for name in names if name.count("-") < 8 and _SPELT_AS_NAME.fullmatch(name))
    likely = dict.fromkeys([word for word in prose.split() if "-" in word or ":" in word])
    yield from _COMPOUND.findall(" ".join(likely).casefold())


def all_words(prose: str) -> Iterator[str]:
    return map(plain_name, re.findall(_NAME, prose))


def _called_a_skill(prose: str) -> Iterator[str]:
    """Yield "deploy" for "the deploy skill", and a title such as "the Code Review skill" whole."""
    for found in _THE_WORD_SKILL.finditer(prose):
        before = prose[max(found.start() - MAX_CHARS, 0) : found.start()].split()
        words = [word.strip("*\"'“”‘’") for word in before[-_WORDS_IN_A_TITLE:]]
        yield from words[-1:]
        for start in reversed(range(len(words) - 1)):
            if not words[start][:1].isupper():
                break
            yield " ".join(words[start:])
