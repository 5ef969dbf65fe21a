"""Which notes the hook brings with a message, and what agentic writing proposes for a draft."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks.common import DATA, parser, read_rows, read_suites, scratch
from benchmarks.recall import share
from sea.engine import Engine
from sea.memory.note import Draft
from sea.phrases import kebab


def notes_given(sea: Engine, message: str) -> set[str]:
    given = sea.preview(message).offered
    return {Path(key).stem for key in given if key.startswith("note:")}


def report_choice(sea: Engine, quiet: dict[str, Sequence[str]]) -> None:
    cases = read_rows(DATA / "memory/messages.jsonl")
    wanted = [
        ({kebab(case["expect"])}, notes_given(sea, case["message"]))
        for case in cases
        if case["expect"]
    ]
    print(
        f"  the right note {share(right & given for right, given in wanted):5.1f}% of {len(wanted)}"
    )
    print(f"  another note   {share(given - right for right, given in wanted):5.1f}%")
    other_work = [case["message"] for case in cases if not case["expect"]]
    for name, messages in ({"other work in the project": other_work} | quiet).items():
        noisy = share(notes_given(sea, message) for message in messages)
        print(f"  any note       {noisy:5.1f}% of {len(messages)}: {name}")


def report_proposals(sea: Engine) -> None:
    counts: Counter[tuple[str, str]] = Counter()
    for case in read_rows(DATA / "memory/drafts.jsonl"):
        shown = sea.memory().write(Draft(title=case["title"], text=case["text"]))
        counts[case["expect"], shown.proposal.action] += 1
    for (label, proposed), count in sorted(counts.items()):
        print(f"  labelled {label:7}proposed {proposed:7}{count:3}")


def main() -> None:
    suites = read_suites(parser(__doc__).parse_args().data)
    ordinary = json.loads((DATA / "ordinary.json").read_bytes())
    chatter = {c["message"] for suite in suites for c in suite.cases if c["kind"] == "chatter"}
    quiet = {
        "the suites' chatter": sorted(chatter),
        "ordinary chatter": ordinary["chatter"],
        "ordinary requests": ordinary["requests"],
    }
    for backend in ("onnx", "off"):
        with scratch() as folder:
            with Engine(project=folder) as sea:
                for note in read_rows(DATA / "memory/notes.jsonl"):
                    sea.memory().write(Draft(**note))
            (folder / "home/config.toml").write_text(
                f'[embedding]\nbackend = "{backend}"\n[experimental]\nagentic_memory = true\n'
            )
            with Engine(project=folder) as sea:
                sea.memory().index()
                print(f"embedding {backend}")
                report_choice(sea, quiet)
                report_proposals(sea)


if __name__ == "__main__":
    main()
