"""Floors on a model-written, model-labelled library and messages that nothing was fitted on."""

import csv
from pathlib import Path

import pytest

from sea import Sea

HELD_OUT = Path(__file__).with_name("held_out")


def table(name):
    with (HELD_OUT / name).open(encoding="utf-8", newline="") as file:
        rows = csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [["" if cell == "-" else cell for cell in row] for row in rows][1:]


@pytest.fixture
def workflow(write_skill):
    for name, description in table("skills.tsv"):
        write_skill(name, description)
    with Sea() as sea:
        yield sea


def test_accuracy_stays_above_its_floors(workflow):
    answers = [
        (skill, message, workflow.route(message, reply=reply))
        for skill, message, reply in table("messages.tsv")
    ]
    needs = [(message, skill in answer.activated) for skill, message, answer in answers if skill]
    foreign = [caught for message, caught in needs if not message.isascii()]
    needless = [
        (message, a.activated) for skill, message, a in answers if set(a.activated) - {skill}
    ]

    assert {answer.mode for *_, answer in answers} == {"hybrid"}
    assert sum(caught for _, caught in needs) >= 0.8 * len(needs), needs
    assert sum(foreign) >= 0.7 * len(foreign), needs
    assert len(needless) <= 0.06 * len(answers), needless
