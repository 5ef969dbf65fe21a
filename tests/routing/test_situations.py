import numpy as np
import pytest

from sea.index.library import Indexer
from sea.index.vectors import VectorStore
from sea.models.scale import FINGERPRINT_TEXT, Scale
from sea.store.cache import VectorTable
from tests.routing.library import router, skill, starter, vectors

PERSPECTIVES = [
    skill("embers", "Even fire must sleep.", "## When to Use\n\n- Burnout, overwork, need of rest"),
    skill("anchor", "You belong here.", "## When to Use\n\n- Impostor syndrome and self-doubt"),
    skill(
        "gate", "No is a whole sentence.", "## When to Use\n\n- People-pleasing, weak boundaries"
    ),
]


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("third Sunday in a row at my desk and I'm wiped out", "embers"),
        ("any day now they'll realise they hired the wrong guy", "anchor"),
        ("agreed to cover for him yet again, though I really didn't want to", "gate"),
    ],
)
def test_message_that_only_shows_a_situation_ranks_its_skill_first_among_tools(message, wanted):
    assert router([*starter(), *PERSPECTIVES]).decide(message).candidates[0].skill == wanted


def test_tools_are_not_taken_for_perspectives():
    index = router([*starter(), *PERSPECTIVES]).index

    assert [index.skills[row] for row in index.perspectives.found] == PERSPECTIVES


def test_weights_meet_no_other_encoders_vectors():
    class Shuffled:
        name, scale = "shuffled", Scale()

        def embed(self, text):
            return vectors().embedder.embed(text)[::-1].copy()

    index = Indexer(None, VectorStore(VectorTable(None), Shuffled())).build(PERSPECTIVES, {})

    assert index.matrix is not None and not index.perspectives.found
    assert not index.bundle.is_encoder(Shuffled().embed(FINGERPRINT_TEXT))
    assert index.bundle.is_encoder(vectors().embedder.embed(FINGERPRINT_TEXT))
    assert np.array_equal(index.kinds, router(PERSPECTIVES, model=False).index.kinds)
