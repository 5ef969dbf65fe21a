"""What discovery and versions must agree on about a skill's folder."""

import os
from pathlib import PurePath

# These subfolders hold a skill's own files, so a SKILL.md in one is a sample and not a skill.
MATERIAL = frozenset(
    {"assets", "references", "scripts", "templates", "examples", "tests", "fixtures", "vendor"}
)


def is_skill_file(path: PurePath) -> bool:
    return path.name.lower() == "skill.md"


def is_single_file(path: os.PathLike[str] | str) -> bool:
    """A custom command is one Markdown file. The rest of its folder is not its own."""
    return os.path.basename(path).lower() != "skill.md"  # noqa: PTH119 - a scan passes strings


def name_by_path(path: os.PathLike[str] | str) -> str:
    """Return the name of a skill's folder, or of a custom command's file."""
    folder, file = os.path.split(path)
    return file.removesuffix(".md") if is_single_file(file) else os.path.basename(folder)  # noqa: PTH119
