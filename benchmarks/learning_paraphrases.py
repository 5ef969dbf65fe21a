"""How often a lesson carries over to a paraphrase, on the starter skills."""

from __future__ import annotations

from benchmarks.common import DATA, REPOSITORY, Row, read_rows, scratch
from sea.engine import Engine
from sea.store.metadata import write_example
from sea.store.overrides import Example


def count_followed(sea: Engine, pairs: list[Row]) -> int:
    routed = ((pair, sea.route(pair["paraphrase"]).activated) for pair in pairs)
    return sum((pair["skill"] in activated) == pair["wanted"] for pair, activated in routed)


def main() -> None:
    pairs = read_rows(DATA / "paraphrases.jsonl")
    kinds = {
        "teach": [pair for pair in pairs if pair["wanted"]],
        "teach --not": [pair for pair in pairs if not pair["wanted"]],
    }
    for mode, backend in (("hybrid", "onnx"), ("keyword", "off")):
        with scratch() as folder:
            (folder / "home/config.toml").write_text(f'[embedding]\nbackend = "{backend}"\n')
            with Engine(skills=REPOSITORY / "skills", project=folder) as sea:
                before = {kind: count_followed(sea, some) for kind, some in kinds.items()}
                for pair in pairs:
                    entity = sea.store.of(sea.library.find(pair["skill"]))
                    write_example(entity, Example(pair["taught"], pair["wanted"]))
                sea.refresh()
                for kind, some in kinds.items():
                    after = count_followed(sea, some)
                    print(f"{mode:9}{kind:13}{before[kind]:3} -> {after:2} of {len(some)}")


if __name__ == "__main__":
    main()
