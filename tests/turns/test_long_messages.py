"""A request is found wherever it stands in a long message."""

from itertools import cycle, islice, product

import pytest

BACK_OUT = "The release broke prod, back it out."
CHAT = [
    f"{who} {what} {when}."
    for who, what, when in product(
        ["My sister", "The neighbour", "Everyone", "A colleague"],
        ["walked to the market", "talked about the garden", "missed the train", "baked bread"],
        ["on Tuesday", "before the rain", "last summer"],
    )
]


def chat(sentences):
    return " ".join(islice(cycle(CHAT), sentences))


def log(lines):
    return "\n".join(f"2026-03-01 09:00:00 INFO served item {n}" for n in range(lines))


@pytest.mark.parametrize(
    ("make", "count", "joint"),
    [(chat, 30, " "), (chat, 300, "\n"), (chat, 10_000, " "), (log, 50, "\n"), (log, 10_000, "\n")],
)
def test_request_in_the_middle_is_found(starter_skills, hooks, make, count, joint):
    assert hooks.say(joint.join([make(count), BACK_OUT, make(count)]))["activated"] == ["rollback"]


def test_request_in_the_middle_is_found_in_another_language(starter_skills, hooks):
    talk = "今天天气很好，我们去公园散步，聊了很多假期的事情。" * 40

    assert hooks.say(f"{talk}请帮我给解析器写单元测试。{talk}")["activated"] == ["write-tests"]


def test_skill_named_in_the_middle_is_found(starter_skills, hooks):
    message = f"{chat(10_000)} Use the release-notes skill. {chat(10_000)}"

    assert hooks.say(message)["activated"][0] == "release-notes"


def test_sentence_of_a_document_does_not_displace_the_request_about_it(starter_skills, hooks):
    story = "The release broke production and was rolled back."

    answer = hooks.say(f"Translate this into French. {chat(99)} {story} {chat(99)}")

    assert "rollback" not in answer["activated"]
