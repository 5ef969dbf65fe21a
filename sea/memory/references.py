"""What the graph reads from a skill: its metadata, and the skills, tools and files that it names.

"code-review" counts as a name anywhere. "deploy" counts only where it is marked as one. Every skill
is searched, so each pattern begins with a fixed character or runs only on likely words.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import islice
from typing import Any, Literal
from weakref import WeakKeyDictionary

from msgspec import Struct

from sea.memory.note import Note
from sea.phrases import one_line
from sea.skills.library import Library
from sea.skills.skill import Skill
from sea.store.entity import Entity
from sea.store.metadata import Enrichment, is_enriched, read_provenance, stored_enrichment
from sea.store.stored import Moment, Stored
from sea.text.encoding import encodable
from sea.text.markdown import without_code
from sea.text.patterns import lazy_pattern

DEFAULT_ROLE = "utility"

# Metadata in front matter
_MAX_VALUE_CHARS = 300
_MAX_ITEMS = 100
_PERMISSION = re.compile(r"[^\s,()]+(?:\([^()]*\))?")  # such as Read, or Bash(git log:*)

Kind = Literal["requires", "names", "tool", "file"]
Reference = tuple[Kind, str]

# Files and tools in a skill's text
_MAX_OF_A_KIND = 400
_MAX_WORDS_OF_A_NOTE = 2000
_FILE = lazy_pattern(
    r"(?:`|\]\()((?:[~.\w-]{1,64}+/){0,8}+[\w.-]{1,64}\.[A-Za-z]{1,5})(?=[`)#])"
    r"|(?<![\w/.-])((?:scripts|references|assets)/[\w./-]{1,100}\.[A-Za-z]{1,5})\b"
)
_BARE_FILE_ENDINGS = (".md", ".json", ".yaml", ".yml", ".toml", ".txt", ".py", ".sh", ".xml")
_MCP_TOOL = lazy_pattern(r"mcp__[\w-]{1,100}")
_SHELL_BLOCK = lazy_pattern(r"```(?:bash|sh|shell|zsh)\b.*+\n((?:(?! *+```).*+\n)*+)")
_COMMAND = lazy_pattern(r"(?m)(?<!\\\n)^ {0,3}(?:\$ )?(?:sudo )?([a-z][a-z\d_-]{1,40}) +[\w./-]")
_SHELL_ITSELF = frozenset(
    """
    alias awk bash case cat cd chmod command cp cut declare do done echo elif else eval exec exit
    export fi find for function grep head if let ln local ls mkdir mv printf read return rm sed set
    sh sleep sort source tail tee test then time touch trap uniq unset until wait wc which while
    xargs
    """.split()  # noqa: SIM905
)
_CALLED_A_TOOL = lazy_pattern(r"`([A-Za-z][\w-]{1,40})` (?:CLI|tool)\b")
_TOOL_ALLOWED = lazy_pattern(r"[A-Z][A-Za-z]{1,40}(?=\(|$)")
_PROGRAM_ALLOWED = lazy_pattern(r"Bash\(([\w-]+)")
_REQUIRING_KEYS = ("requires", "requires_skills", "required_skills", "depends_on")

# Names of skills in prose
_MAX_NAME_CHARS = 128
_WORD = r"[^\W_]{1,64}+"
_NAME = rf"{_WORD}(?:[-_:]{_WORD}){{0,12}}+"
_COMPOUND = lazy_pattern(rf"(?<![\w-]){_WORD}(?:[-:]{_WORD}){{1,12}}+(?![\w-])")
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
            rf"`[/$]?([^`\n]{{1,{_MAX_NAME_CHARS}}})`",
            rf"\[\[([^\[\]|#\n]{{1,{_MAX_NAME_CHARS}}})",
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
_THE_WORD_SKILL = lazy_pattern(r" skill\b")
_WORDS_IN_A_TITLE = 4
_LIST_OF_SKILLS = lazy_pattern(
    r"(?:elated(?<=\b[Rr]elated)(?: [Ss]kills)?|ee(?<=\b[Ss]ee) [Aa]lso)(?=[:*\r\n])"
    r"[:*]*+(.*+(?:\s*\n *[-*+] .*+)*+)"
)
_LIST_ITEM = lazy_pattern(rf"(?:^|,(?: and| or)?|\n *[-*+]) *+[*\[]*+({_NAME})(?! \w)")
_SPELT_AS_NAME = lazy_pattern(rf"{_WORD}(?:[-:/]{_WORD})*+")
_ADDRESS = lazy_pattern(r"://\S+")


class Metadata(Struct, frozen=True):
    version: str | None  # the author's, else the one that SEA recorded
    author: str | None
    license: str | None
    source: str
    role: str
    triggers: tuple[str, ...]
    tags: tuple[str, ...]
    permissions: tuple[str, ...]
    path: str
    installed_at: datetime | None  # None until the skill is first recorded
    enriched: bool


class _Dated(Stored, frozen=True):
    timestamp: Moment | None = None


def describe(skill: Skill, entity: Entity) -> Metadata:
    history = entity.history()
    provenance = read_provenance(entity)
    enrichment = stored_enrichment(entity, skill.sha256) or Enrichment()
    first_seen = _Dated.salvage(history.versions[0].to_dict() if history.versions else {})
    written_source = _text(skill, "source", "repository", "homepage")
    profile = skill.profile
    own_triggers = (profile.triggers or profile.uses) if profile.has_triggers else ()
    return Metadata(
        version=_text(skill, "version") or history.current_version,
        author=_text(skill, "author", "authors"),
        license=_text(skill, "license"),
        source=encodable(str(provenance or written_source or skill.origin)),
        role=_text(skill, "role") or DEFAULT_ROLE,
        triggers=_distinct(*own_triggers, *enrichment.triggers),
        tags=_distinct(*profile.tags, *enrichment.tags),
        permissions=_distinct(*permissions(skill)),
        path=encodable(str(skill.path)),
        installed_at=(provenance and provenance.installed) or first_seen.timestamp,
        enriched=is_enriched(entity, skill.sha256),
    )


def permissions(skill: Skill) -> Iterator[str]:
    for value in declared(skill, "allowed_tools", "permissions"):
        if isinstance(value, Mapping):
            granted = ((key, each) for key, each in value.items() if each)
            yield from (f"{key}: {', '.join(texts(each)) or 'yes'}" for key, each in granted)
        elif isinstance(value, str):
            yield from _PERMISSION.findall(value)
        else:
            yield from texts(value)


def declared(skill: Skill, *keys: str) -> Iterator[Any]:
    """Yield these keys' values: from the top, from `metadata`, and from a host's part of that."""
    places = [skill.fields]
    if isinstance(metadata := skill.fields.get("metadata"), Mapping):
        places += [metadata, *(each for each in metadata.values() if isinstance(each, Mapping))]
    for key in keys:
        for place in places:
            yield from (v for k, v in place.items() if v and k.lower().replace("-", "_") == key)


def texts(value: Any) -> list[str]:
    """Read one text or a list of them. Of a mapping, such as a full author, take the name."""
    if isinstance(value, list):
        return [text for each in value[:_MAX_ITEMS] for text in texts(each)]
    if isinstance(value, Mapping):
        return texts(value.get("name") or value.get("url"))
    return [one_line(value)[:_MAX_VALUE_CHARS]] if isinstance(value, str) else []


def _text(skill: Skill, *keys: str) -> str | None:
    written = (", ".join(texts(value)) for value in declared(skill, *keys))
    return next((encodable(text) for text in written if text), None)


def _distinct(*items: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(encodable, items)))[:_MAX_ITEMS]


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
    """Take any word of a note for a possible name, since a note is short and on one subject."""
    prose = prose_of(f"{note.title}\n{note.context}", note.body)
    words = map(plain_name, re.findall(_NAME, prose))
    names = [*map(plain_name, note.related), *marked_names(prose), *words]
    return set(_of_kind("names", names, most=_MAX_WORDS_OF_A_NOTE))


def required_names(skill: Skill) -> list[str]:
    """OpenClaw's `requires` is a mapping, of which only `skills` names skills."""
    values = declared(skill, *_REQUIRING_KEYS)
    return _listed(each.get("skills") if isinstance(each, Mapping) else each for each in values)


def _listed(values: Iterable[object]) -> list[str]:
    names = (plain_name(name) for text in texts(list(values)) for name in text.split(","))
    return list(dict.fromkeys(filter(None, names)))


def _of_kind(kind: Kind, targets: Iterable[str], most: int = _MAX_OF_A_KIND) -> Iterator[Reference]:
    short = (encodable(target) for target in targets if 0 < len(target) <= _MAX_NAME_CHARS)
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
        is_file = "/" in path or path.endswith(_BARE_FILE_ENDINGS)  # and not `os.path`
        if is_file and not path.lower().endswith("skill.md"):
            yield path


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


def _called_a_skill(prose: str) -> Iterator[str]:
    """Yield "deploy" for "the deploy skill", and a title such as "the Code Review skill" whole."""
    for found in _THE_WORD_SKILL.finditer(prose):
        before = prose[max(found.start() - _MAX_NAME_CHARS, 0) : found.start()].split()
        words = [word.strip("*\"'“”‘’") for word in before[-_WORDS_IN_A_TITLE:]]
        yield from words[-1:]
        for start in reversed(range(len(words) - 1)):
            if not words[start][:1].isupper():
                break
            yield " ".join(words[start:])


class NameIndex:
    """Resolves a written name to a skill of one library."""

    def __init__(self, library: Library) -> None:
        self.by_name: dict[str, list[Skill]] = {}
        for skill in library.skills:
            for name in set(map(plain_name, (skill.id, *skill.aliases))):
                self.by_name.setdefault(name, []).append(skill)

    def resolve(self, name: str, writer: Skill | None = None) -> Skill | None:
        """Prefer a skill from *writer*'s origin: a plugin's skills use each other's short names.

        Return None for a name that is still ambiguous, or is the writer's own.
        """
        skills = self.by_name.get(name, [])
        if len(skills) > 1:
            beside = [each for each in skills if writer and each.origin == writer.origin]
            skills = beside or skills
        if len(skills) > 1:
            skills = [each for each in skills if plain_name(each.id) == name]
        return skills[0] if len(skills) == 1 and skills[0] is not writer else None


_NAME_INDEXES: WeakKeyDictionary[Library, NameIndex] = WeakKeyDictionary()


def name_index(library: Library) -> NameIndex:
    if library not in _NAME_INDEXES:
        _NAME_INDEXES[library] = NameIndex(library)
    return _NAME_INDEXES[library]


def required_by(skill: Skill, library: Library) -> list[Skill]:
    """Return the skills that *skill* requires. It reads no file, so the hook can afford it."""
    found = (name_index(library).resolve(name, skill) for name in required_names(skill))
    return list({each.key: each for each in found if each and each.key != skill.key}.values())


def missing_for(skill: Skill, library: Library) -> list[str]:
    """Return the names that *skill* requires and no skill of the library has."""
    return [name for name in required_names(skill) if name not in name_index(library).by_name]
