"""How often the right skill ranks first with thin descriptions, before and after enrichment."""

from __future__ import annotations

import json
import statistics
from collections import Counter
from contextlib import suppress

from benchmarks.common import Suite, parser, read_suites, scratch, write_skills
from sea import SeaError
from sea.cli.common import ProgressBar
from sea.engine import Engine
from sea.ops.enrich import enrich
from sea.text.frontmatter import set_keys

KEPT_CHARS = 25
COLUMNS = ("whole", "cut", "enriched")


def first(sea: Engine, suite: Suite) -> float:
    sea.refresh()
    cases = [case for case in suite.cases if case["kind"] == "wanted"]
    decisions = (sea.route(case["message"]) for case in cases)
    tops = (sea.library.get(decision.ranked[0].key) for decision in decisions)
    hits = (top.folder.name in case["expect"] for top, case in zip(tops, cases, strict=True))
    return 100 * statistics.mean(hits)


def cut_descriptions(sea: Engine) -> None:
    for skill in sea.library.skills:
        with suppress(SeaError):  # front matter that had to be repaired stays as it is
            short = skill.description[:KEPT_CHARS]
            skill.path.write_bytes(set_keys(skill.read_bytes(), {"description": short}))


def measure(suite: Suite, judge: str, *, force: bool) -> list[float]:
    with scratch() as folder, ProgressBar() as bar:
        write_skills(suite.skills, folder / "home/skills")
        (folder / "home/config.toml").write_text(judge, encoding="utf-8")
        with Engine(project=folder) as sea:
            sea.progress = bar
            figures = [first(sea, suite)]
            cut_descriptions(sea)
            figures.append(first(sea, suite))
            outcomes = Counter(each.status for each in enrich(sea, sea.library.skills, force=force))
            figures.append(first(sea, suite))
    print(row(suite.name, figures), dict(outcomes), flush=True)
    return figures


def row(name: str, figures: list[float]) -> str:
    return f"{name:12}" + "".join(f"{figure:10.1f}" for figure in figures)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("suites", nargs="*", help="default: all")
    arguments.add_argument("--backend", choices=["ollama", "openai"], required=True)
    arguments.add_argument("--model", required=True)
    arguments.add_argument("--url")
    arguments.add_argument("--api-key-env")
    arguments.add_argument("--force", action="store_true", help="also skills that have triggers")
    options = arguments.parse_args()
    given = {key: getattr(options, key) for key in ("backend", "model", "url", "api_key_env")}
    judge = "[judge]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in given.items() if v)
    print(f"{'first':12}" + "".join(f"{column:>10}" for column in COLUMNS))
    suites = read_suites(options.data, options.suites)
    rows = [measure(suite, judge, force=options.force) for suite in suites]
    print(row("average", [statistics.mean(column) for column in zip(*rows, strict=True)]))


if __name__ == "__main__":
    main()
