"""What reading a large library costs, against a bare walk that only stats each SKILL.md."""

from __future__ import annotations

import os
import time
from pathlib import Path

from benchmarks.common import interleaved, parser, real_skills, report_ratio, scratch, write_skills
from sea.hosts.surroundings import Surroundings
from sea.skills.scanner import Scanner
from sea.skills.scope import Scope
from sea.store.home import Home


def bare_walk(root: Path) -> None:
    for folder, _, files in os.walk(root):
        if "SKILL.md" in files:
            os.stat(f"{folder}/SKILL.md")  # noqa: PTH116 - a Path would flatter the other side


def main() -> None:
    skills = real_skills(parser(__doc__).parse_args().data, 6700)
    with scratch() as folder:
        root = write_skills(skills, folder / "skills")
        home, scope = Home.locate(), Scope.of(Surroundings.here(), roots=root)
        scanner = Scanner(home)
        start = time.process_time()
        library = scanner.scan(scope)
        each_ms = (time.process_time() - start) * 1000 / len(skills)
        print(f"first scan of {len(skills)} files: {each_ms:.2f} ms each")
        print(f"{len(library.skills)} skills, {len(library.warnings)} warnings")
        scanner.save()
        sides = {
            "bare": lambda _: bare_walk(root),
            "rescan, nothing changed": lambda _: scanner.scan(scope),
            "new scanner, from the cache": lambda _: Scanner(home).scan(scope),
        }
        seconds = interleaved(sides, range(7), clock=time.process_time)
        for name in list(sides)[1:]:
            report_ratio(name, seconds[name], seconds["bare"])


if __name__ == "__main__":
    main()
