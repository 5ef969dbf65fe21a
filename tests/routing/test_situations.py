"""Skills about a person's situation, whose messages share no word with them."""

import pytest

PERSPECTIVES = {
    "embers": ("Even fire must sleep.", "Burnout, overwork, need of rest"),
    "anchor": ("You belong here.", "Impostor syndrome and self-doubt"),
    "gate": ("No is a whole sentence.", "People-pleasing, weak boundaries"),
}


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("third Sunday in a row at my desk and I'm wiped out", "embers"),
        ("any day now they'll realise they hired the wrong guy", "anchor"),
        ("agreed to cover for him yet again, though I really didn't want to", "gate"),
    ],
)
def test_message_that_only_shows_a_situation_ranks_its_skill_first_among_tools(
    starter_skills, write_skill, route, message, wanted
):
    for name, (slogan, uses) in PERSPECTIVES.items():
        write_skill(name, slogan, f"## When to Use\n\n- {uses}")

    assert route(message).candidates[0].skill == wanted


def test_perspective_skill_answers_a_message_that_shares_no_word_with_it(perspectives, why):
    told = why("pwr:power", "I failed again and feel like quitting")

    assert told["given"]
    assert "description and triggers have" not in told["text"]


def test_tool_is_not_taken_for_a_perspective(starter_skills, route):
    assert route("third Sunday in a row at my desk and I'm wiped out").activated == ()
