"""Score routing on real conversations, always with weights that never saw them.

Each fold of the projects is routed by a bundle that was fitted on the other three, and each
library but `mixed` by one that saw none of its skills. The columns are those of DATA/converse.py.
"""

from __future__ import annotations

import importlib
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby, product
from operator import itemgetter
from pathlib import Path

from benchmarks.common import CACHE, Row, kept_vectors, parser, scratch, write_skills
from benchmarks.peers import routers
from sea.engine import Engine
from sea.models.bundle import default_bundle
from sea.store.metadata import write_example
from sea.store.overrides import Example
from sea.turns.context import activated
from training import corpus

BUNDLES = CACHE / "bundles"
CHINESE = re.compile("[\u4e00-\u9fff]")


class Benchmark:
    def __init__(self, data: Path) -> None:
        sys.path.insert(0, str(data))
        self.scorer = importlib.import_module("converse")
        self.libraries = corpus.workflow_libraries(data)
        self.conversations = corpus.conversations(data)
        self._data = data

    def fit(self, ablated: Sequence[str]) -> None:
        from training.trainer import Trainer

        trainer = Trainer(self._data, kept_vectors())
        BUNDLES.mkdir(parents=True, exist_ok=True)
        for name, fold in self._runs():
            unseen = corpus.POOL_SOURCES.keys() & {name}
            trainer.bundle(fold, unseen, ablated).save(BUNDLES / f"{name}-{fold}.npz")

    def through_the_hook(self) -> None:
        totals = {part: {} for part in ("all", "English", "Chinese")}
        for name, fold in self._runs():
            some = self._fold(self.conversations, fold)
            with _bundle(name, fold):
                played = self.scorer.play(Path(sys.executable).parent, self.libraries[name], some)
            for conversation, turns in zip(some, played, strict=True):
                for part in "all", _language(conversation):
                    if part in totals:
                        self._add(totals[part], name, [conversation], [turns])
        for name, counts in totals["all"].items():
            self.scorer.show(name, self.scorer.columns(counts), f"{counts['needs']} needs")
        for part, by_library in totals.items():
            self._show(part, by_library)

    def translated(self, folder: Path) -> None:
        """Each file has a message's number among all, its translation, and that of its reply."""
        texts = {path.stem: self._translation(path) for path in sorted(folder.glob("*.tsv"))}
        chosen = {each["id"] for each in next(iter(texts.values()))}
        texts = {"English": [c for c in self.conversations if c["id"] in chosen], **texts}
        totals = {language: {} for language in texts}
        for name, fold in self._runs():
            with self._opened(name, fold) as sea:
                for language, conversations in texts.items():
                    some = self._fold(conversations, fold)
                    self._add(totals[language], name, some, self._routed(sea, name, some))
        for language, by_library in totals.items():
            self._show(language, by_library)

    def teaching(self) -> None:
        """Teach what the first half of a project's conversations missed, and score the rest."""
        before, after, lessons = {}, {}, 0
        by_project = sorted(self.conversations, key=itemgetter("source"))
        projects = [list(some) for _, some in groupby(by_project, itemgetter("source"))]
        for name, project in product(self.libraries, (p for p in projects if len(p) >= 10)):
            first, later = project[: len(project) // 2], project[len(project) // 2 :]
            with self._opened(name, project[0]["fold"]) as sea:
                self._add(before, name, later, self._routed(sea, name, later))
                lessons += self._teach_misses(sea, name, first)
                self._add(after, name, later, self._routed(sea, name, later))
        self._show("before", before)
        self._show(f"{lessons} lessons", after)

    def peers(self) -> None:
        routers.install([routers.SEMANTIC_ROUTER, routers.LOCKKEEPER])
        for peer in routers.SEMANTIC_ROUTER, routers.LOCKKEEPER:
            totals = {}
            for name, skills in self.libraries.items():
                labels = {skill["id"]: skill["label"] for skill in skills}
                with scratch() as folder, routers.running(peer, folder) as router:
                    write_skills(skills, folder / "user/.claude/skills")
                    router.index()
                    played = [
                        [
                            self.scorer.Turn([labels[each] for each in chosen], 0)
                            for _, chosen, _ in router.choose([m["text"] for m in c["messages"]])
                        ]
                        for c in self.conversations
                    ]
                self._add(totals, name, self.conversations, played)
            self._show(peer.name, totals)

    def _runs(self) -> Iterator[tuple[str, int]]:
        return product(self.libraries, range(corpus.FOLDS))

    def _fold(self, conversations: Sequence[Row], fold: int) -> list[Row]:
        return [each for each in conversations if each["fold"] == fold]

    @contextmanager
    def _opened(self, name: str, fold: int) -> Iterator[Engine]:
        with _bundle(name, fold), scratch() as folder:
            root = write_skills(self.libraries[name], folder / "skills")
            with Engine(skills=root, project=folder) as sea:
                yield sea

    def _routed(self, sea: Engine, name: str, conversations: Sequence[Row]) -> list[list[object]]:
        """Route in this process. As in the hook, a skill comes once in each form."""
        labels = {skill["id"]: skill["label"] for skill in self.libraries[name]}

        def turns(conversation: Row) -> Iterator[object]:
            given: dict[str, bool] = {}
            for message in conversation["messages"]:
                decision = sea.route(message["text"], reply=message["reply"])
                sure = {labels[c.skill]: c.tier == "fast_pass" for c in activated(decision)}
                new = {
                    key: is_sure for key, is_sure in sure.items() if given.get(key, -1) < is_sure
                }
                given |= new
                yield self.scorer.Turn(list(new), 0, frozenset(filter(new.get, new)))

        return [list(turns(each)) for each in conversations]

    def _teach_misses(self, sea: Engine, name: str, conversations: Sequence[Row]) -> int:
        ids = {skill["label"]: skill["id"] for skill in self.libraries[name]}
        played, count = self._routed(sea, name, conversations), 0
        sea.record()
        for conversation, turns in zip(conversations, played, strict=True):
            given: set[str] = set()
            for message, turn in zip(conversation["messages"], turns, strict=True):
                given.update(turn.delivered)
                wanted = [label for label in message["want"] if label in ids]
                if wanted and given.isdisjoint(wanted):
                    entity = sea.store.of(sea.library.find(ids[wanted[0]]))
                    count += write_example(entity, Example(message["text"], wanted=True))
                    given.add(wanted[0])
        sea.store.announce(ids.values())
        return count

    def _translation(self, path: Path) -> list[Row]:
        rows = (
            line.replace("\\n", "\n").split("\t") for line in path.read_text().split("\n") if line
        )
        texts = {int(n): {"text": text, "reply": reply.strip("-")} for n, text, reply in rows}
        found, number = [], 0
        for each in self.conversations:
            if number in texts:
                messages = [m | texts[n] for n, m in enumerate(each["messages"], number)]
                found.append(each | {"messages": messages})
            number += len(each["messages"])
        return found

    def _add(self, totals: dict, name: str, conversations: Sequence[Row], played: list) -> None:
        counts = self.scorer.tally(self.libraries[name], conversations, played)
        totals.setdefault(name, Counter()).update(counts)

    def _show(self, title: str, by_library: dict[str, Counter[str]]) -> None:
        columns = map(self.scorer.columns, by_library.values())
        needs = sum(counts["needs"] for counts in by_library.values())
        self.scorer.show(title, self.scorer.average(columns, self.scorer.COLUMNS), f"{needs} needs")


@contextmanager
def _bundle(name: str, fold: int) -> Iterator[None]:
    os.environ["SEA_BUNDLE"] = str(BUNDLES / f"{name}-{fold}.npz")
    default_bundle.cache_clear()
    try:
        yield
    finally:
        del os.environ["SEA_BUNDLE"]


def _language(conversation: Row) -> str:
    texts = [message["text"] for message in conversation["messages"]]
    if 2 * sum(bool(CHINESE.search(text)) for text in texts) >= len(texts):
        return "Chinese"
    letters = "".join(filter(str.isalpha, "".join(texts)))
    return "English" if letters.isascii() else "other"


def main() -> None:
    names = "fit", "hook", "teaching", "peers"
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="*", choices=names, default=names)
    arguments.add_argument("--ablate", nargs="+", default=(), help="gate features to leave out")
    arguments.add_argument("--translations", type=Path, metavar="DIR", help="with LANGUAGE.tsv")
    given = arguments.parse_args()
    benchmark = Benchmark(given.data)
    parts: list[Callable[[], None]] = [
        lambda: benchmark.fit(given.ablate),
        benchmark.through_the_hook,
        benchmark.teaching,
        benchmark.peers,
    ]
    print(f"{'':14}{''.join(f'{column:>9}' for column in benchmark.scorer.COLUMNS)}")
    for name, part in zip(names, parts, strict=True):
        if name in given.only:
            part()
    if given.translations:
        benchmark.translated(given.translations)


if __name__ == "__main__":
    main()
