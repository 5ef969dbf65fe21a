"""What hot reload and recording cost, each against the least that it could."""

from __future__ import annotations

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.common import interleaved, parser, real_skills, report_ratio, scratch, write_skills
from sea.engine import Engine
from sea.engine.watcher import Reloader
from sea.index.entry import embedded_part, lines_of, name_and_purpose
from sea.models.kinds import skill_card
from sea.models.onnx import OnnxEmbedder
from sea.skills.skill import Skill

MESSAGE = "which glaze suits a stoneware teapot in the kiln"
DESCRIPTION = "Choose glazes and kiln schedules for stoneware teapots."
LOG_LINES = 1_000_000


def main() -> None:
    options = _options()
    with scratch() as folder, Engine(project=folder / "user") as sea:
        write_skills(real_skills(options.data, options.skills), sea.home.skills)
        sea.refresh(record=True)
        print(f"{len(sea.library.skills):,} skills; medians")
        quiet_sweep(sea)
        save_to_answer(sea, options.edits)
        activation(sea)


def _options() -> argparse.Namespace:
    arguments = parser(__doc__)
    arguments.add_argument("--skills", type=int, default=1000)
    arguments.add_argument("--edits", type=int, default=20)
    return arguments.parse_args()


def quiet_sweep(sea: Engine) -> None:
    def walk_and_stat(_: int) -> None:
        for above, _folders, names in os.walk(sea.home.skills):
            for name in names:
                os.stat(f"{above}/{name}")  # noqa: PTH116 - the baseline is to be bare

    reloader = Reloader(lambda: [sea])
    time.sleep(3)  # a file saved just now is read again, in case its time is too coarse to tell
    reloader.sweep(prompted=True)
    sides = {"sweep": lambda _: reloader.sweep(prompted=False), "bare": walk_and_stat}
    seconds = interleaved(sides, range(50))
    report_ratio("a sweep that finds nothing / walk and stat", seconds["sweep"], seconds["bare"])


def save_to_answer(sea: Engine, edits: int) -> None:
    """`sea watch` is another process. This one saves, then asks until the answer is new."""
    skills = [skill for skill in sea.library.skills if skill.automatic and not skill.paths]
    chosen = skills[:: max(len(skills) // (edits + 1), 1)][: edits + 1]
    embedder = OnnxEmbedder()
    waits, whole, changed = [], [], []
    with _watching():
        for skill in chosen:
            before, stored = skill.path.read_bytes(), _texts_of(sea, skill)
            waits.append(_wait_for_edit(sea, skill))
            time.sleep(1)  # let the watcher finish, so that it slows no baseline
            texts = _texts_of(sea, sea.library.find(skill.id))
            whole.append(_time_embedding(embedder, texts))
            changed.append(_time_embedding(embedder, texts - stored))
            skill.path.write_bytes(before)
            time.sleep(2)
    # The first edit also pays for imports and cold caches, so it is shown apart.
    report_ratio("save to new answer / embedding that skill's texts", waits[1:], whole[1:])
    report_ratio("save to new answer / embedding its changed texts", waits[1:], changed[1:])
    print(f"  slowest {max(waits[1:]) * 1000:.0f} ms; the first {waits[0] * 1000:.0f} ms")


@contextmanager
def _watching() -> Iterator[None]:
    command = [sys.executable, "-I", "-m", "sea", "watch", "--project", Path.home()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as watcher:
        try:
            assert any(line.startswith(b"Watching") for line in watcher.stderr)
            time.sleep(2)
            yield
        finally:
            watcher.terminate()
            watcher.communicate()


def _wait_for_edit(sea: Engine, skill: Skill) -> float:
    # The time makes the text new, so that no earlier run's vectors can serve.
    fresh = f"{DESCRIPTION} Firing {time.time_ns()}. {' '.join(skill.description.split())}"
    text = f"---\nname: {skill.id}\ndescription: >\n  {fresh}\n---\n{skill.body()}"
    assert skill.id not in sea.route(MESSAGE).activated
    cursor = sea.store.changes().cursor
    start = time.perf_counter()
    skill.path.write_text(text, encoding="utf-8")
    while not sea.store.changes(cursor).skills:
        time.sleep(0.002)
    decision = sea.route(MESSAGE)
    seconds = time.perf_counter() - start
    assert decision.ranked[0].skill == skill.id, decision
    return seconds


def _texts_of(sea: Engine, skill: Skill) -> set[str]:
    overrides = sea.store.overrides([skill])[skill.key]
    card = skill_card(*name_and_purpose(skill, overrides))
    return {embedded_part(skill.read()), card, *lines_of(skill, overrides).texts}


def _time_embedding(embedder: OnnxEmbedder, texts: set[str]) -> float:
    start = time.perf_counter()
    for text in texts:
        embedder.embed(text)
    return time.perf_counter() - start


def activation(sea: Engine) -> None:
    empty, long = sea.store.of_each(sea.library.skills[:2])
    long.record_activation(MESSAGE, score=0.9, was_injected=True)
    line = long.log.path.read_bytes()
    with long.log.path.open("wb") as file:
        file.writelines(line for _ in range(LOG_LINES))
        os.fsync(file.fileno())
    sides = {
        name: lambda _, entity=entity: entity.record_activation(
            MESSAGE, score=0.9, was_injected=True
        )
        for name, entity in (("long", long), ("empty", empty))
    }
    seconds = interleaved(sides, range(500))
    report_ratio("an activation, with a million lines / with none", *seconds.values())
    first, usual = seconds["long"][0], statistics.median(seconds["long"])
    print(f"  the first, which rotates the log, {first * 1000:.2f} ms = {first / usual:.1f}×")
    assert sum(1 for _ in long.log.events()) == LOG_LINES + 500


if __name__ == "__main__":
    main()
