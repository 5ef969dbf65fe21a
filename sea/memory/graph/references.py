"""The skills, tools and files that a text names."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Literal

from sea.memory.graph.metadata import declared, permissions, texts
from sea.memory.graph.names import MAX_CHARS, all_words, marked_names, plain_name, prose_of
from sea.memory.note import Note
from sea.skills.skill import Skill
from sea.text.encoding import encodable

Kind = Literal["requires", "names", "tool", "file"]
Reference = tuple[Kind, str]

_MAX_OF_A_KIND = 400
_MAX_WORDS_OF_A_NOTE = 2000

_FILE = re.compile(
    r"(?:`|\]\()((?:[~.\w-]{1,64}+/){0,8}+[\w.-]{1,64}\.[A-Za-z]{1,5})(?=[`)#])"
    r"|(?<![\w/.-])((?:scripts|references|assets)/[\w./-]{1,100}\.[A-Za-z]{1,5})\b"
)
_BARE_FILE_ENDINGS = (".md", ".json", ".yaml", ".yml", ".toml", ".txt", ".py", ".sh", ".xml")
_MCP_TOOL = re.compile(r"mcp__[\w-]{1,100}")
_SHELL_BLOCK = re.compile(r"```(?:bash|sh|shell|zsh)\b.*+\n((?:(?! *+```).*+\n)*+)")
_COMMAND = re.compile(r"(?m)(?<!\\\n)^ {0,3}(?:\$ )?(?:sudo )?([a-z][a-z\d_-]{1,40}) +[\w./-]")
_SHELL_ITSELF = frozenset(
    """
    alias awk bash case cat cd chmod command cp cut declare do done echo elif else eval exec exit
    export fi find for function grep head if let ln local ls mkdir mv printf read return rm sed set
    sh sleep sort source tail tee test then time touch trap uniq unset until wait wc which while
    xargs
    """.split()  # noqa: SIM905
)
_CALLED_A_TOOL = re.compile(r"`([A-Za-z][\w-]{1,40})` (?:CLI|tool)\b")
_TOOL_ALLOWED = re.compile(r"[A-Z][A-Za-z]{1,40}(?=\(|$)")
_PROGRAM_ALLOWED = re.compile(r"Bash\(([\w-]+)")
_REQUIRING_KEYS = ("requires", "requires_skills", "required_skills", "depends_on")


def references_of(skill: Skill, body: str) -> set[Reference]:
    prose = prose_of(skill.description, body)
    related = _listed(declared(skill, "related_skills", "related", "see_also"))
    return {
        *_of_kind("requires", required_names(skill)),
        *_of_kind("names", [*related, *marked_names(prose)]),
        *_of_kind("tool", _tools(skill, body, prose)),
        *_of_kind("file", _files(body)),
    }


def references_of_note(note: Note) -> set[Reference]:
    """A note is short and about one thing, so there a plain word counts unmarked."""
    prose = prose_of(f"{note.title}\n{note.context}", note.body)
    names = [*map(plain_name, note.related), *marked_names(prose), *all_words(prose)]
    return set(_of_kind("names", names, most=_MAX_WORDS_OF_A_NOTE))


def required_names(skill: Skill) -> list[str]:
    """OpenClaw's `requires` is a mapping, of which only `skills` names skills."""
    values = declared(skill, *_REQUIRING_KEYS)
    return _listed(each.get("skills") if isinstance(each, Mapping) else each for each in values)


def _listed(values: Iterable[object]) -> list[str]:
    names = (plain_name(name) for text in texts(list(values)) for name in text.split(","))
    return list(dict.fromkeys(filter(None, names)))


def _of_kind(kind: Kind, targets: Iterable[str], most: int = _MAX_OF_A_KIND) -> Iterator[Reference]:
    short = (encodable(target) for target in targets if 0 < len(target) <= MAX_CHARS)
    return ((kind, target) for target in islice(dict.fromkeys(short), most))


def _tools(skill: Skill, body: str, prose: str) -> Iterator[str]:
    for needs in declared(skill, "requires"):
        if isinstance(needs, Mapping):
            yield from texts([needs.get("bins"), needs.get("anyBins")])
    allowed = " ".join(permissions(skill))
    scripts = "".join(_SHELL_BLOCK.findall(body))
    yield from (found[0] for each in permissions(skill) if (found := _TOOL_ALLOWED.match(each)))
    programs = [
        *_PROGRAM_ALLOWED.findall(allowed),
        *_COMMAND.findall(scripts),
        *_CALLED_A_TOOL.findall(prose),
    ]
    yield from (program for program in programs if program not in _SHELL_ITSELF)
    yield from (tool.rstrip("_") for tool in _MCP_TOOL.findall(f"{allowed} {body}"))


def _files(body: str) -> Iterator[str]:
    likely = [
        word
        for word in body.split()
        if "." in word and ("/" in word or "`" in word or "](" in word)
    ]
    for groups in _FILE.findall(" ".join(likely)):
        path = "".join(groups).removeprefix("./")
        is_file = "/" in path or path.endswith(_BARE_FILE_ENDINGS)  # `os.path` is not
        if is_file and not path.lower().endswith("skill.md"):
            yield path
