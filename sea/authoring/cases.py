"""What a library's authors and users have said about how messages should route."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sea.authoring.case_files import Fault, Written, case_files, read_case_file
from sea.errors import LimitError, NotFoundError, StorageError
from sea.skills.library import Library
from sea.skills.skill import Skill
from sea.store.examples import wording_of
from sea.store.overrides import Overrides
from sea.text.files import storage_errors


@dataclass(frozen=True, slots=True)
class Case:
    """With nothing to expect and nothing to reject, the message should get no skill."""

    message: str
    expect: tuple[str, ...]  # ids, as in the next two
    reject: tuple[str, ...]
    owner: str  # the skill that it was written or taught for
    path: Path | None = None  # None for a taught example
    line: int = 0

    @property
    def forbids_any(self) -> bool:
        return bool(self.reject) or not self.expect

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.path else f"taught for {self.owner}"

    def forbids(self, skill: str) -> bool:
        return skill in self.reject or not (self.expect or self.reject)


@dataclass(slots=True)
class CaseBook:
    cases: list[Case] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # files and lines that cannot be read
    unknown: list[str] = field(default_factory=list)  # lines that name a skill that is not there
    other_files: list[Path] = field(default_factory=list)  # in evals/, and of no known shape


def gather_cases(library: Library, overrides: Mapping[str, Overrides] | None = None) -> CaseBook:
    """Read every skill's case files, and with *overrides* its taught examples too."""
    book, names = CaseBook(), {skill.id: skill.id for skill in library}
    for skill in library:
        try:
            with storage_errors(skill.folder / "evals", "read"):
                paths = [] if skill.is_single_file else case_files(skill.folder)
        except StorageError as error:
            book.faults.append(str(error))
            continue
        for path in paths:
            _add_file(book, library, names, skill, path)
    if overrides:
        book.cases += list(_taught(library, overrides, book.cases))
    return book


def _add_file(
    book: CaseBook, library: Library, names: dict[str, str], skill: Skill, path: Path
) -> None:
    try:
        entries = read_case_file(path)
    except (StorageError, LimitError) as error:
        book.faults.append(str(error))
        return
    if not entries:
        book.other_files.append(path)
    for entry in entries:
        if isinstance(entry, Fault):
            book.faults.append(f"{path}, line {entry.line}, {entry.text}. Correct it or remove it.")
            continue
        for name in (*entry.expect, *entry.reject):
            try:
                names[name] = names.get(name) or library.find(name).id
            except NotFoundError as error:
                book.unknown.append(f"{path}, line {entry.line}: {error}")
        if case := _resolved(entry, names, skill, path):
            book.cases.append(case)


def _resolved(entry: Written, names: Mapping[str, str], skill: Skill, path: Path) -> Case | None:
    """Return None for a case that has nothing left to say about this library."""
    if entry.is_task and not skill.automatic:
        return None
    if entry.triggers_own is None:
        expect, reject = (
            tuple(dict.fromkeys(names[name] for name in group if name in names))
            for group in (entry.expect, entry.reject)
        )
        if (entry.expect or entry.reject) and not (expect or reject):
            return None
    else:
        expect, reject = ((skill.id,), ()) if entry.triggers_own else ((), (skill.id,))
    return Case(entry.message, expect, reject, skill.id, path, entry.line)


def _taught(
    library: Library, overrides: Mapping[str, Overrides], saved: list[Case]
) -> Iterator[Case]:
    """An example that `sea teach --save` also wrote to a file is one case, and not two."""
    said = {
        (wording_of(case.message), name, name in case.expect)
        for case in saved
        for name in (*case.expect, *case.reject)
    }
    for skill in library:
        for example in overrides[skill.key].examples if skill.key in overrides else ():
            if (wording_of(example.message), skill.id, example.wanted) not in said:
                own = (skill.id,)
                expect, reject = (own, ()) if example.wanted else ((), own)
                yield Case(example.message, expect, reject, skill.id)
