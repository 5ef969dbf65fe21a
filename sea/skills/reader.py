"""Parsing a SKILL.md, including its author's limits on when and how it is loaded."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from sea.errors import LimitError, StorageError
from sea.skills.paths import file_patterns
from sea.skills.profile import build_profile
from sea.skills.skill import LINK_STUB, Details, Origin, Skill, check_size, is_link_stub
from sea.text.encoding import decode, encodable, printable
from sea.text.frontmatter import Document, split_front_matter
from sea.text.markdown import first_paragraph, split_sections
from sea.text.patterns import lazy_pattern
from sea.text.skill_folder import name_by_path

READER_VERSION = 4  # raise it when a file would be read otherwise: the parse cache is keyed on it
MAX_NAME_CHARS = 256
_MAX_GUESSED_DESCRIPTION_CHARS = 2000

_LFS_POINTER = "version https://git-lfs."
_CONFLICT_MARK = lazy_pattern(r"^<{7} ", re.MULTILINE)
_KEYS_IN_ANY_CASE = ("name", "description")

POLICY_FILE = ("agents", "openai.yaml")
_YES = frozenset({"true", "yes", "y", "on", "1"})
_NO = frozenset({"false", "no", "n", "off", "0"})
_KEYS_A_HOST_ACTS_ON = frozenset(
    {"allowed-tools", "disallowed-tools", "hooks", "effort", "arguments"}
)
_FILLED_IN = lazy_pattern(r"\$(?:ARGUMENTS\b|\{CLAUDE_\w+\})")
_NUMBERED_ARGUMENT = lazy_pattern(r"\$\d(?![\d.,]\d)")
_INLINE_COMMAND = lazy_pattern(r"!(?<!\S!)`[^`\n]++`|```!")


class Content(Struct, frozen=True, array_like=True, gc=False):
    """The parsed file, independent of its path. This is what the parse cache holds."""

    sha256: str
    name: str  # empty if the file gives none
    description: str
    details: bytes  # packed
    manual: bool
    host_acts: bool
    paths: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def fields(self) -> dict[str, Any]:
        return Details.unpacked(self.details).fields

    def as_skill(
        self,
        skill_id: str,
        origin: Origin,
        path: Path,
        *,
        real_path: Path,
        host_name: str = "",
        in_host_root: bool = False,
        aliases: tuple[str, ...] = (),
        manual: bool = False,
        package: str = "",
        data: bytes | None = None,
    ) -> Skill:
        return Skill(
            id=skill_id,
            origin=origin,
            path=path,
            real_path=real_path,
            sha256=self.sha256,
            description=self.description,
            details=self.details,
            automatic=not (manual or self.manual),
            host_name=host_name or skill_id,
            in_host_root=in_host_root,
            aliases=aliases,
            host_acts=self.host_acts,
            paths=self.paths,
            package=package,
            data=data,
        )


def parse_skill(data: bytes, path: Path, origin: Origin) -> Skill:
    """Make the skill that *path* would be if it held *data*: an old version, say, or a download."""
    try:
        content = read_content(data, name_by_path(path))
    except (StorageError, LimitError) as error:
        raise type(error)(f"{path} {error}") from error
    skill_id = content.name or as_name(name_by_path(path))
    return content.as_skill(skill_id, origin, path, real_path=path, data=data)


def read_content(data: bytes, folder_name: str) -> Content:
    """Raise StorageError or LimitError, worded to follow the file's path, if this is no skill."""
    check_size(len(data))
    decoded = decode(data)
    _check_is_skill(decoded.text)
    document = split_front_matter(decoded.text)
    fields = _with_usual_case(document.fields)
    name, name_warning = _name(fields)
    description, description_warning = _description(fields, document)
    warnings = (
        decoded.warning,
        _conflict_warning(decoded.text, document),
        *document.warnings,
        name_warning,
        description_warning,
    )
    body = document.body.replace("\xa0", " ")  # text pasted from a web page has no-break spaces
    profile = build_profile(name or as_name(folder_name), description, fields, body)
    return Content(
        sha256=hashlib.sha256(data).hexdigest(),
        name=name,
        description=description,
        details=Details(fields, profile).packed(),
        manual=is_manual(fields),
        host_acts=host_acts(fields, body),
        paths=file_patterns(fields),
        warnings=tuple(filter(None, warnings)),
    )


def as_name(text: str) -> str:
    """Ids are printed, typed and logged, so each is one line with no control character."""
    return printable(" ".join(encodable(text).split())) or "unnamed"


def _check_is_skill(text: str) -> None:
    bare = text.strip()
    if not bare:
        raise StorageError("is empty. Write the skill, or delete the file.")
    if bare.startswith(_LFS_POINTER):
        raise StorageError('is only a Git LFS pointer. Fetch the file with "git lfs pull".')
    if ("\0" in bare[:1024] and not bare.startswith("---")) or bare.startswith(("{\\rtf", "%PDF")):
        raise StorageError("is not plain text. Save it as Markdown, in UTF-8.")
    if is_link_stub(bare):
        raise StorageError(LINK_STUB)


def _with_usual_case(fields: dict[str, Any]) -> dict[str, Any]:
    usual = {
        key.lower(): value for key, value in fields.items() if key.lower() in _KEYS_IN_ANY_CASE
    }
    return fields | {key: value for key, value in usual.items() if key not in fields}


def _name(fields: Mapping[str, Any]) -> tuple[str, str | None]:
    name = fields.get("name")
    if name is None or (isinstance(name, str) and not name.strip()):
        return "", None
    if isinstance(name, str) and len(name) <= MAX_NAME_CHARS:
        return as_name(name), None
    return "", (
        f"has a name that is not text of at most {MAX_NAME_CHARS} characters, "
        "so its folder's name is used. Give it a short, plain one."
    )


def _description(fields: Mapping[str, Any], document: Document) -> tuple[str, str | None]:
    written = fields.get("description")
    if text := _as_text(written).strip():
        if isinstance(written, str):
            return text, None
        return text, "has a description that YAML does not take as text. Put it in quotes."
    guess = first_paragraph(document.body) or next(
        (section.title for section in split_sections(document.body) if section.title), ""
    )
    if not (guess or fields):
        raise StorageError("holds no words. Write the skill, or delete the file.")
    lack = "description" if document.span else "front matter"
    outcome = "its first paragraph is used" if guess else "only its name says what it is for"
    advice = 'Add a "description:" line between two lines of "---" at the top.'
    return guess[:_MAX_GUESSED_DESCRIPTION_CHARS], f"has no {lack}, so {outcome}. {advice}"


def _as_text(value: Any) -> str:
    """Give back the words that YAML took for a list, or for keys because of a colon."""
    if isinstance(value, list):
        return " ".join(map(_as_text, value))
    if isinstance(value, dict):
        return " ".join(f"{key}: {_as_text(each)}" for key, each in value.items())
    return value if isinstance(value, str) else ""


def _conflict_warning(text: str, document: Document) -> str | None:
    """Only broken front matter counts: a sound skill may well show the marks, to explain them."""
    if document.repaired and _CONFLICT_MARK.search(text):
        return "has the marks of an unfinished merge. Resolve the conflict."
    return None


def is_manual(fields: Mapping[str, Any]) -> bool:
    """Accept any spelling of the key and value, so that no restriction is missed."""
    return any(
        _usual(key) == "disable-model-invocation" and _word(value) in _YES
        for key, value in fields.items()
    )


def forbids_implicit_use(policy_file: bytes) -> tuple[bool, list[str]]:
    """Read Codex's agents/openai.yaml, and return its verdict with any warnings."""
    from sea.text.yaml_fields import read_fields

    text = decode(policy_file).text
    if "allow_implicit_invocation" not in text:
        return False, []
    fields, warnings = read_fields(text)
    policy = fields.get("policy")
    allowed = (policy if isinstance(policy, dict) else fields).get("allow_implicit_invocation")
    return _word(allowed) in _NO, warnings


def host_acts(fields: Mapping[str, Any], body: str) -> bool:
    """Say whether a host does more with this skill than show its text."""
    given = {_usual(key): value for key, value in fields.items() if value}
    return bool(
        given.keys() & _KEYS_A_HOST_ACTS_ON
        or _word(given.get("model", "inherit")) != "inherit"
        or _word(given.get("context")) == "fork"
        or _FILLED_IN.search(body)
        or _INLINE_COMMAND.search(body)
        or ("argument-hint" in given and _NUMBERED_ARGUMENT.search(body))
    )


def can_stack(fields: Mapping[str, Any]) -> bool:
    """Say whether Claude Code loads this skill together with others that a message names."""
    given = {_usual(key): _word(value) for key, value in fields.items()}
    return given.get("context") != "fork" and given.get("user-invocable") not in _NO


def _usual(key: str) -> str:
    return key.lower().replace("_", "-")


def _word(value: Any) -> str:
    return str(value).partition(" ")[0].strip(".,;").lower()
