"""SEA; with the argument "cosine", the original rule; with "bare", only the model."""

import sys
from functools import partial

from benchmarks.peers.adapters.worker import SKILLS, Router, serve


def index() -> Router:
    from sea.engine import Engine  # what `Sea` wraps; its decisions also rank the skills that lose

    sea = Engine(skills=SKILLS)
    if not sea.router().embedder:
        sys.exit("The model did not load.")
    decide = partial(sea.router().decide, scoring="cosine") if "cosine" in sys.argv else sea.route

    def choose(message):
        decision = decide(message)
        sure = [each.skill for each in decision.candidates if each.tier == "fast_pass"]
        return [each.skill for each in decision.ranked], decision.activated, sure

    return Router(decide, choose)


def load_model() -> Router:
    from sea.models.onnx import OnnxEmbedder

    return Router(OnnxEmbedder().embed, lambda message: ([], [], []))


serve(load_model if "bare" in sys.argv else index)
