"""Fit all the weights again, and write word_stats.npz, bundle.npz and stages.npz under sea/."""

from __future__ import annotations

from pathlib import Path

from benchmarks.common import kept_vectors, parser
from sea.models.bundle import BUNDLE_FILE
from sea.models.stages import STAGES_FILE
from training.background import write_background
from training.corpus import FOLDS
from training.stages import StageTrainer
from training.trainer import Trainer


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--fold", type=int, choices=range(FOLDS), help="leave out this fold")
    arguments.add_argument("--without", nargs="+", default=(), metavar="LIBRARY")
    arguments.add_argument("--out", type=Path, default=BUNDLE_FILE, help="for SEA_BUNDLE")
    given = arguments.parse_args()
    write_background(given.data)
    Trainer(given.data, kept_vectors()).bundle(given.fold, given.without).save(given.out)
    if given.out == BUNDLE_FILE:
        StageTrainer(given.data).model().save(STAGES_FILE)
    print(f"Wrote {given.out}")


if __name__ == "__main__":
    main()
