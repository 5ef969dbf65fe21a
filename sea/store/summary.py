"""One line that says which parts of a skill an edit changed."""

from __future__ import annotations

from collections.abc import Sequence

from sea.errors import LimitError
from sea.phrases import shortened
from sea.store.contents import Files, differing
from sea.text.encoding import decode
from sea.text.frontmatter import Document, split_front_matter
from sea.text.markdown import split_sections

_MOST_NAMED = 4
_LONGEST_NAME = 40


def summarize_edit(
    before: bytes, after: bytes, old_files: Files | None = None, new_files: Files | None = None
) -> str:
    """For instance: Changed description, "Steps"; added "Examples", scripts/check.sh."""
    old, new = _parts(before), _parts(after)
    if old_files is not None and new_files is not None:
        for name in differing(old_files, new_files):
            for parts, files in (old, old_files), (new, new_files):
                if name in files:
                    parts.setdefault(shortened(name, _LONGEST_NAME), []).append(files[name])
    kinds = {
        "changed": [name for name in new if name in old and new[name] != old[name]],
        "added": [name for name in new if name not in old],
        "removed": [name for name in old if name not in new],
    }
    line = "; ".join(f"{kind} {listed(names)}" for kind, names in kinds.items() if names)
    if line:
        return line[0].upper() + line[1:]
    return "Changed only the layout" if list(old) == list(new) else "Changed the order of its parts"


def _parts(data: bytes) -> dict[str, list[object]]:
    """Front matter keys and sections by name. Several sections may share a heading."""
    text = decode(data).text
    try:
        document = split_front_matter(text)
    except LimitError:  # no skill can be read from it, but a rollback has to keep it
        document = Document({}, text)
    parts: dict[str, list[object]] = {
        shortened(key, _LONGEST_NAME): [value] for key, value in document.fields.items()
    }
    for section in split_sections(document.body):
        if words := section.text.strip():
            name = f'"{shortened(section.title, _LONGEST_NAME)}"' if section.path else "the opening"
            parts.setdefault(name, []).append(words)
    return parts


def listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
