"""Taking over a home that the original six scripts kept."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import fill

from sea.config import Home
from sea.documents.files import file_stamp, read_if_present, write_atomically
from sea.store.folders import Shelf, all_folders
from sea.store.original_lists import read_listed, read_profiles
from sea.store.profile import PROFILE_FILE, WrittenProfile
from sea.store.stored import format_object

NOTICE_FILE = "imported.txt"

_OLD_MODELS = """\
    [embedding]
    backend = "ollama"
    model = "all-minilm"

    [judge]
    backend = "openai"
    url = "http://localhost:18080/v1"
    model = "MiniMax-M2.5\""""


@dataclass(frozen=True, slots=True)
class OriginalHome:
    home: Home
    folders: tuple[str, ...]  # of state
    profiles: dict[str, WrittenProfile] = field(default_factory=dict)
    listed: tuple[str, ...] | None = None  # SEA_SKILLS, if it could be read
    problems: tuple[str, ...] = ()

    @classmethod
    def read(cls, home: Home) -> OriginalHome | None:
        """Return None for a home with no sign of the original scripts."""
        scripts = home.root / "scripts" / "sea"
        folders = tuple(
            folder.name
            for folder in all_folders(home.memory)
            if folder.parent == home.memory and _is_hand_made(folder)
        )
        if not folders and not scripts.is_dir():
            return None
        problems: list[str] = []
        profiles = read_profiles(scripts / "tier2_scorer.py", problems)
        listed = read_listed(scripts / "embedding_indexer.py", problems)
        return cls(home, folders, profiles, listed, tuple(problems))

    def import_profiles(self) -> None:
        """A profile that exists already is a person's, and stays."""
        shelf = Shelf(self.home.memory, "")
        for skill_id, profile in self.profiles.items():
            folder = shelf.find(skill_id)
            shelf.take(folder)
            if read_if_present(folder / PROFILE_FILE) is None:
                write_atomically(folder / PROFILE_FILE, format_object(profile.model_dump()))

    def notice(self) -> str:
        """What a person should know, once."""
        home = self.home
        lines = [f"{home.root} was kept by the original SEA scripts, and opens as it is."]
        if self.folders:
            lines.append(_item("State, logs and versions were kept for:", self.folders))
        if self.profiles:
            where = f"skill-memory/<id>/{PROFILE_FILE}"
            heading = f"SKILL_DESCRIPTIONS was imported into {where}, which you can edit, for:"
            lines.append(_item(heading, tuple(self.profiles)))
        if unlisted := self._unlisted():
            heading = "These were not in SEA_SKILLS, and are now routed too (`sea mute` stops one):"
            lines.append(_item(heading, unlisted))
        lines += [f"- {problem}" for problem in self.problems]
        lines += [
            "- Stop the old watcher (skill_watcher.py --daemon), which would make versions of its",
            "  own. `sea watch` takes its place.",
            "- SEA would not see a mute made by the old scripts from now on. `sea scripts` backs",
            "  them up, and puts in their place six that take the same command lines.",
            "- SEA now embeds in its own process and needs no judge. To go on with Ollama and",
            f"  MiniMax, put this in {home.config}:",
            "",
            _OLD_MODELS,
        ]
        return "\n".join(lines)

    def _unlisted(self) -> tuple[str, ...]:
        if self.listed is None:
            return ()
        present = {path.parent.name for path in self.home.skills.glob("*/SKILL.md")}
        return tuple(sorted(present - set(self.listed)))


def _is_hand_made(folder: Path) -> bool:
    state, versions = _peek(folder / "state.json"), _peek(folder / "versions.json")
    if b'"derived_topics"' in state or b'"places"' in versions:  # fields that only SEA writes
        return False
    return bool(state or versions or file_stamp(folder / "activation-log.jsonl"))


def _peek(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""


def _item(heading: str, names: tuple[str, ...]) -> str:
    text = f"{heading} {', '.join(names)}"
    return fill(text, 96, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False)
