"""The skills that a file brings: those whose `paths` cover it, and the one that is for its type.

Only a file's name is looked at. The file is never opened.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from heapq import nlargest
from itertools import chain
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sea.index.library import LibraryIndex
from sea.index.terms import as_terms, terms_of
from sea.routing.trace import Brought
from sea.skills.paths import covers, is_named_by
from sea.skills.skill import Skill
from sea.text.markdown import split_sentences

# Source, configuration and plain text: nearly every task touches some.
_SOURCE = re.compile(
    r"[cm]?[jt]sx?|py[ic]?|go|rs|rb|erb|php|java|kts?|scala|swift|[ch](?:c|pp|xx)?|mm?|cs|fs|vb|dart"
    r"|lua|p[lm]|r|jl|exs?|erl|hs|ml|clj|zig|(?:ba|z|fi)?sh|ps1|bat|sql|vue|svelte|astro|html?"
    r"|s?css|less|mdx?|rst|txt|log|json[c5]?|ya?ml|toml|xml|ini|cfg|conf(?:ig)?|lock|diff|patch"
)
# Variants of a file, domains and archives.
_NO_TYPE = re.compile(
    r"env|local|example|tmp|bak|out|test|spec|net|com|org|io|ai|dev|app|zip|tar|t?gz|bz2|xz"
)
_OWN_TYPE = re.compile(r"[A-Za-z][a-z]+(?<![Pp]ro)file")  # a name that is its type: Dockerfile
# Types that prose calls by a name: their extensions, the words to look up, and the wording.
# Any other type is known only by its extension: ".stl", or "STL".
_FORMATS = (
    ("xlsx xlsm xls", "excel spreadsheet", r"xls[xm]?|excel|spreadsheet"),
    ("docx doc dotx", "word", r"docx|^word$|(?:microsoft|ms)[ -]word|word[ -](?:doc\w*|file)"),
    ("pptx ppt potx", "powerpoint", r"pptx?|powerpoint"),
    ("csv tsv", "", r"[ct]sv"),
    ("ipynb", "jupyter", r"ipynb|jupyter"),
    ("drawio", "draw", r"draw[.-]?io"),
    ("tex", "latex", r"latex"),
    *((each, "", each) for each in ("pdf", "epub", "parquet", "svg", "excalidraw")),
)
_NAMES = {e: (f"{group} {words}", name) for group, words, name in _FORMATS for e in group.split()}
_BROAD = re.compile(r"(?:(?:src|lib|app|\*\*)/)*\*\*?(?:\.[\w{},]+)?")
_EXTENSION = re.compile(r"[a-z][a-z0-9]{0,11}|3[a-z]+")
# The words of a skill's name that do not narrow what it does with a type.
_FILLER = re.compile(
    r"files?|docs?|documents?|skills?|tool(?:s|kit)?|process(?:or|ing)|handl(?:er|ing)|read(?:er|ing)?"
    r"|edit(?:or|ing)?|helper|expert|util(?:s|ities)|notebooks?|official"
    r"|(?:spread)?sheets?|slides|presentations?|"
)
_WORKS_ON = re.compile(
    r"(?i)\b(?:read(?:s|ing)?|open(?:s|ing)?|edit(?:s|ing)?|modif(?:y|ies|ying)|pars(?:e|es|ing)"
    r"|inspect(?:s|ing)?|analy[sz](?:e|es|ing)|process(?:es|ing)?|manipulat\w+|handl(?:e|es|ing)"
    r"|fill(?:s|ing)?|pull(?:s|ing)?|updat(?:e|es|ing)|(?:has|gives|shares) an?"
    r"|extract\w*|(?:work\w*|anything(?: to do)?|interact\w*|deal\w*) (?:with|on|in)"
    r"|any ?time|whenever"
    r"|references?|mentions?|involv\w+|touch\w*|(?:use|skill|toolkit|conventions|guidance) for)\b"
    r"|\b(?:for|when(?= \w+ing\b)|triggers? on|appl(?:y|ies) to)"
    r"(?=(?:,? \w+){0,4} (?:\*?\.\w|\w+files?\b|(?-i:[A-Z]{3})\w* files?\b))"
)
# Between the verb and the type, these make the type a product, or one source among others.
_ELSEWHERE = re.compile(
    r"(?i)\b(?:to|into|as|via|using|without|export\w*|output\w*|produc\w+|sav\w+|such|like|e\.g)\b|[;—:→]"
)
_MAKES = re.compile(
    r"(?i)\b(?:creat|generat|buil[dt]|mak|render|writ|draw(?!ings)|design|produc|turn|tak|captur"
    r"|download)"
)
_CHANGES = re.compile(r"(?i)\b(?:and|or) (?:edit|modify|update|review)\b")
_VERBS = re.compile(r"(?:\w+, )*\w+,? (?:and|or) \w+")  # those that a description opens with
# What may stand between a type and its noun: "SAM/BAM or CRAM alignment files".
_TO_NOUN = (
    r"(?:(?:/|,? (?:and|or) |, )(?-i:[A-Z.])\w+){0,5}\)?"
    r"(?: (?!(?:and|or|to|[io]n|from|for|with)\b)\w+)? "
)
_THEN_FILES = re.compile(rf"(?i){_TO_NOUN}files?\b")
_THEN_PLURAL = re.compile(rf"{_TO_NOUN}[a-z]{{3,}}[^\Wsui]s\b")
_GLOSS = re.compile(r"[^.(]{1,70}s \((?:\.?\w+[,/] ?)?")  # before the type: "… drawings (DWG, "
_HOSTED = re.compile(r"(?i)\b(?:google|gws|lark|feishu|airtable|smartsheet)\b")
_FILE_WORD = re.compile(
    r"(?i)\b(?:files?|formats?|extensions?|documents?|pdfs|a pdf|workbooks?|spreadsheets?"
    r"|presentations?|decks?|notebooks?)\b"
)
_ANY_EXTENSION = re.compile(r"(?<![\w/])\.[a-z]\w{1,7}\b")
_OPENING = 50  # characters of a description
_REACH = 70  # characters from the verb to the type
_SENTENCE_READ, _USES_READ = 250, 3
_MOST_EXTENSIONS = 6  # a skill that lists more is for none of them
_FEW_WITH_PATHS = 12  # in a library with more, `paths` are a habit and say less
_TYPES_REMEMBERED = 256
_MOST_READ = 300  # of the skills that mention a type, those in which it weighs most


class _Claim(NamedTuple):
    """How plainly a skill says that it is for a type. The greater is the better."""

    is_all_it_does: bool  # its name holds no narrower job
    in_name: bool
    verbs: int


class FileSkills:
    """Rows are those of the index. Whether a skill may be offered is for the router to say."""

    def __init__(self, index: LibraryIndex, hidden: NDArray[np.bool_] | None = None) -> None:
        self._skills = index.competitors
        self._by_patterns: dict[tuple[str, ...], list[int]] = {}
        for row, skill in enumerate(self._skills):
            if skill.paths and (hidden is None or not hidden[row]):
                self._by_patterns.setdefault(skill.paths, []).append(row)
        is_habit = sum(map(len, self._by_patterns.values())) > _FEW_WITH_PATHS
        self._most_narrow, self._most_broad = (2, 1) if is_habit else (3, 3)  # for one file
        self._for_type = lru_cache(_TYPES_REMEMBERED)(partial(_best_for, index, hidden))

    def covering(self, path: PurePath, root: PurePath | None) -> list[int]:
        """A project's own skills have no say over files outside its *root*."""
        is_outside = bool(root and path.is_absolute())
        if root and path.is_relative_to(root):
            path, is_outside = path.relative_to(root), False
        return [
            row
            for patterns, rows in self._by_patterns.items()
            if covers(patterns, path)
            for row in rows
            if not (is_outside and self._skills[row].origin.kind == "project")
        ]

    def named(self, names: Sequence[str]) -> dict[int, Brought]:
        found: dict[int, Brought] = {}
        for name in names:
            groups = (rows for each, rows in self._by_patterns.items() if is_named_by(each, name))
            found |= self.for_file(name, list(chain.from_iterable(groups)))
        return found

    def for_file(
        self, name: str, covering: list[int], *, touched: bool = False
    ) -> dict[int, Brought]:
        """Some libraries give dozens of skills the same `paths`, as a limit and not as a cue.

        So those for a whole type or source tree must be few, and so must the others.
        """
        broad: list[int] = []
        narrow: list[int] = []
        for row in covering:
            (broad if any(map(_BROAD.fullmatch, self._skills[row].paths)) else narrow).append(row)
        rows = self._if_few(narrow, self._most_narrow) + self._if_few(broad, self._most_broad)
        by_type = self.of_types([name], touched=touched)
        return dict.fromkeys(rows, Brought("file", sure=True)) | by_type

    def _if_few(self, rows: list[int], most: int) -> list[int]:
        """A skill that is installed twice counts once."""
        distinct = {self._skills[row].description for row in rows}
        return rows if len(distinct) <= most else []

    def of_types(self, names: Iterable[str], *, touched: bool = False) -> dict[int, Brought]:
        """A name that was not *touched* may be no file at all, like `config.api`."""
        found: dict[int, Brought] = {}
        for extension in filter(None, map(_type_of, names)):
            found = self._for_type(extension, touched) | found
        return found


def describe_type(file_type: str) -> str:
    """Return "a .xlsx file" or "a Dockerfile"."""
    name = file_type[1:]
    return f"a {name.title()}" if _OWN_TYPE.fullmatch(name) else f"a {file_type} file"


def _type_of(path: str) -> str | None:
    stem, dot, ending = path.replace("\\", "/").rpartition("/")[2].rpartition(".")
    extension = ending.lower()
    if _SOURCE.fullmatch(extension):
        return None
    if _OWN_TYPE.fullmatch(ending):
        return extension
    if stem.istitle() and _OWN_TYPE.fullmatch(stem):  # Dockerfile.prod
        return stem.lower()
    is_file = dot and stem[-1:] not in "*" and _EXTENSION.fullmatch(extension)
    return extension if is_file and not _NO_TYPE.fullmatch(extension) else None


def _mention_of(extension: str, touched: bool) -> re.Pattern[str]:
    name = extension if _OWN_TYPE.fullmatch(extension) else _NAMES.get(extension, ("", ""))[1]
    # Two capitals, such as UI and DB, mostly mean something else.
    end = r"\b" if touched and len(extension) > 2 else rf"(?={_TO_NOUN}files?\b)"
    in_prose = rf"(?<![\w.])(?:{name})s?\b" if name else rf"\b(?-i:{extension.upper()}){end}"
    return re.compile(rf"(?i)(?<![\w/])\.{extension}\b(?![./-]\w|\()|{in_prose}")


def _best_for(
    index: LibraryIndex, hidden: NDArray[np.bool_] | None, extension: str, touched: bool
) -> dict[int, Brought]:
    """One file needs one skill. A skill with `paths` has said itself which files it is for."""
    words, mention = _NAMES.get(extension, (extension,))[0], _mention_of(extension, touched)
    weights = index.postings.scores(as_terms(terms_of(words)))
    rows = (weights if hidden is None else weights * ~hidden).nonzero()[0].tolist()
    claims = {
        row: claim
        for row in sorted(nlargest(_MOST_READ, rows, key=weights.item))
        if not index.competitors[row].paths
        if (claim := _claim(index.competitors[row], extension, mention))
    }
    if not claims:
        return {}
    best = max(claims, key=claims.__getitem__)
    rivals = tuple(row for row in claims if row != best)
    return {best: Brought("file", claims[best].is_all_it_does, f".{extension}", rivals)}


def _claim(skill: Skill, extension: str, mention: re.Pattern[str]) -> _Claim | None:
    profile, name = skill.profile, skill.id.rpartition(":")[2].replace("_", "-")
    if not any(map(mention.search, (name, profile.purpose, *profile.uses))):
        return None
    if _HOSTED.search(text := f"{name} {profile.purpose}") and not mention.search(
        re.sub(r"(?i)spreadsheet", "", text)
    ):
        return None  # its spreadsheets are no files
    name = name.upper()  # as the text writes an extension
    if is_own_type := bool(_OWN_TYPE.fullmatch(extension)):  # Docker's skill is the Dockerfile's
        name = re.sub(rf"\b{extension[:-4].upper()}\b", extension, name)
    in_name, sentences = bool(mention.search(name)), split_sentences(profile.purpose)
    if not in_name:  # then a mention in passing is the likelier
        if len(set(_ANY_EXTENSION.findall(profile.purpose))) > _MOST_EXTENSIONS:
            return None
        first = [e for e in sentences[:1] if _FILE_WORD.search(e) or _ANY_EXTENSION.search(e)]
        read = [*sentences, *profile.uses[:_USES_READ]]
        sentences = [each for each in read if each in first or _is_about_files(each, mention)]
    verbs = sum(_verbs_on(sentence[:_SENTENCE_READ], mention) for sentence in sentences)
    is_general = all(map(_FILLER.fullmatch, re.split(r"\W+", mention.sub("", name).lower())))
    is_named_for = in_name and (is_general or is_own_type)
    if verbs or is_named_for or _opens_with(profile.purpose, mention, name):
        return _Claim(is_general, in_name, verbs)
    return None


def _opens_with(purpose: str, mention: re.Pattern[str], name: str) -> bool:
    """Say whether such files are the subject, whatever the verb, and not what the skill makes."""
    found = mention.search(purpose)
    if not found or _ELSEWHERE.search(purpose, 0, found.start()):
        return False
    before = purpose[: found.start()]
    is_gloss = bool(_GLOSS.fullmatch(before))
    if found.end() > _OPENING and not is_gloss:
        return False
    if _OWN_TYPE.match(found[0]):  # these are written by hand, so to make one is to edit it
        return True
    if _only_makes(purpose):
        return False
    is_named = is_gloss or found[0][0] == "." or (name.count("-") <= 1 and mention.search(name))
    rest = purpose[found.end() :]
    return bool(is_named or _FILE_WORD.match(rest.lstrip()) or _THEN_PLURAL.match(rest))


def _only_makes(purpose: str) -> bool:
    verbs = _VERBS.match(purpose)
    if verbs and not all(map(_MAKES.match, re.split(r",? (?:and|or) |, ", verbs[0]))):
        return False
    return bool(_MAKES.search(purpose[:_OPENING]) and not _CHANGES.search(purpose[:_SENTENCE_READ]))


def _is_about_files(sentence: str, mention: re.Pattern[str]) -> bool:
    if _ANY_EXTENSION.search(sentence) and _FILE_WORD.search(sentence):
        return True
    early = (each for each in mention.finditer(sentence) if each.start() <= _REACH)
    return any(
        each[0][0] == "." or _OWN_TYPE.match(each[0]) or _THEN_FILES.match(sentence, each.end())
        for each in early
    )


def _verbs_on(sentence: str, mention: re.Pattern[str]) -> int:
    """Count the verbs of working on a file that have the type as their object."""
    return sum(
        not _ELSEWHERE.search(sentence, verb.end(), found.start())
        for verb in _WORKS_ON.finditer(sentence)
        if (found := mention.search(sentence, verb.end())) and found.start() - verb.end() <= _REACH
    )
