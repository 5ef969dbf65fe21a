"""Mapping another embedding model's cosines to the scale that the gate was fitted on."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

log = logging.getLogger(__name__)

Cosines = TypeVar("Cosines", float, NDArray[np.float32], NDArray[np.float64])
EmbedMany = Callable[[Sequence[str]], list[NDArray[np.float32]]]


@dataclass(frozen=True, slots=True)
class Scale:
    """An increasing linear map, so it keeps the order, and commutes with `max` and `mean`."""

    slope: float = 1.0
    offset: float = 0.0
    native: bool = False  # it is the encoder that the bundle's weights were fitted on

    def __call__(self, cosines: Cosines) -> Cosines:
        return cosines * self.slope + self.offset


class ProbeCosines(NamedTuple):
    unrelated: float  # the mean, between a message and the skills that it does not want
    spread: float  # their standard deviation
    related: float


FINGERPRINT_TEXT = "Which of these skills does the agent need for this message?"
BUILT_IN_SCALE = Scale(native=True)
BUILT_IN_COSINES = ProbeCosines(unrelated=0.054, spread=0.087, related=0.310)

_MIN_SPREAD = 1e-4


def probe(embed: EmbedMany) -> ProbeCosines:
    skills, messages = (np.array(embed(texts)) for texts in zip(*PROBES, strict=True))
    cosines = messages @ skills.T
    unrelated = cosines[~np.eye(len(PROBES), dtype=bool)]
    return ProbeCosines(*map(float, (unrelated.mean(), unrelated.std(), cosines.diagonal().mean())))


def fit_scale(embed: EmbedMany, label: str) -> Scale:
    """Make unrelated texts look as unrelated as they do to the built-in model.

    Related texts are not fitted. So a weaker model activates fewer right skills, and not more
    wrong ones.
    """
    found = probe(embed)
    if found.related - found.unrelated <= max(found.spread, _MIN_SPREAD):
        log.warning(
            "%s hardly tells related texts from unrelated ones, so routing will be poor. "
            "Check that [embedding] model names an embedding model, and not a chat model.",
            label,
        )
    slope = BUILT_IN_COSINES.spread / max(found.spread, _MIN_SPREAD)
    return Scale(slope, BUILT_IN_COSINES.unrelated - slope * found.unrelated)


# Each is a skill's description, and a message that wants it. Changing them changes
# BUILT_IN_COSINES, which a test checks.
PROBES = (
    (
        "Write and tune SQL queries: joins, indexes, query plans and slow reports.",
        "this select takes forty seconds on the orders table",
    ),
    (
        "Plan a trip: flights, hotels, a daily itinerary and a travel budget.",
        "we have five days in Lisbon in May, what should we book?",
    ),
    (
        "Review a pull request for bugs, missing tests and unclear names.",
        "can you look over my diff before I merge it",
    ),
    (
        "Draft and tighten emails. Use when the user must reply to a colleague or a customer.",
        "Help me tell a client politely that we will miss Friday's deadline.",
    ),
    (
        "Build container images and debug Dockerfiles, volumes and compose networks.",
        "my docker build keeps reinstalling every package",
    ),
    (
        "Suggest recipes and weekly meal plans from the ingredients at hand.",
        "I have eggs, rice and half a cabbage. Dinner?",
    ),
    (
        "Extract text and tables from PDF files, and merge, split or fill them in.",
        "pull the totals out of these scanned invoices",
    ),
    (
        "Find out why a test fails only sometimes: timing, shared state and ordering.",
        "CI is red again but everything passes on my laptop",
    ),
    (
        "Keep a household budget, track spending and plan how to pay off debt.",
        "where does my salary go every month?",
    ),
    (
        "Make charts and dashboards from a spreadsheet or a data frame.",
        "Plot monthly revenue by region from this CSV file.",
    ),
    (
        "Design a training plan for running, strength or recovery from an injury.",
        "I want to finish a half marathon in October",
    ),
    (
        "Audit a web application for injection, leaked secrets and broken access control.",
        "is this login endpoint safe to put on the internet",
    ),
    (
        "Translate documents and interface strings, keeping their tone and formatting.",
        "put this product page into German and Spanish",
    ),
    (
        "Prepare for a job search: the résumé, cover letters and interview practice.",
        "I'm meeting the hiring manager on Tuesday and want to rehearse",
    ),
    (
        "Lay out responsive pages with CSS grid and flexbox, and fix styling bugs.",
        "the sidebar overlaps the text on small phones",
    ),
    (
        "Summarise a meeting's transcript into decisions and action items with owners.",
        "here are the notes from today's standup, who promised what?",
    ),
    (
        "Provision cloud infrastructure with Terraform modules, state and plans.",
        "Create a private network and a load balancer for staging as code.",
    ),
    (
        "Read a contract and point out risky clauses, obligations and notice periods.",
        "should I sign this lease as it is",
    ),
    (
        "Train and evaluate machine learning models, and diagnose overfitting.",
        "validation loss goes up after the third epoch",
    ),
    (
        "Offer calm support when someone feels anxious, overwhelmed or unable to rest.",
        "I can't stop worrying and I have barely slept this week",
    ),
    (
        "Write advertising copy, landing pages and social posts for a product launch.",
        "give me ten headlines for our new running shoe",
    ),
    (
        "Search the scientific literature, compare studies and format citations.",
        "What do recent papers say about gut bacteria and mood?",
    ),
    (
        "Untangle git history: merge conflicts, rebases and lost commits.",
        "I force pushed and my branch is gone",
    ),
    (
        "Manage a calendar: find free slots, move appointments and set reminders.",
        "book half an hour with Dana some time next week",
    ),
    (
        "Edit audio and video with ffmpeg: trim, convert, compress and add subtitles.",
        "make this screen recording small enough to send",
    ),
    (
        "Care for house plants and gardens: watering, light, pests and pruning.",
        "the leaves on my tomatoes are turning yellow",
    ),
    (
        "Design REST APIs: resources, pagination, versioning and error responses.",
        "which status code should I return when the item already exists?",
    ),
    (
        "Tutor mathematics step by step, from fractions to calculus.",
        "I don't get how to integrate by parts",
    ),
    (
        "Respond to a production incident: read logs and alerts, and write the postmortem.",
        "checkout has been throwing 502s since noon",
    ),
    (
        "Develop fiction: plot, characters, dialogue and the revision of chapters.",
        "the villain in my novel feels flat",
    ),
    (
        "Build slide decks with a clear story, one idea a slide and speaker notes.",
        "Turn this report into a ten-minute presentation for the board.",
    ),
    (
        "Profile a program and reduce its memory use, allocations and running time.",
        "the worker grows to 8 GB overnight and gets killed",
    ),
)
