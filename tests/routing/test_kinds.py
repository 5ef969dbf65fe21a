import json

import pytest

BUG = "the login page is blank again"
DEBUGGING = "Use when something fails or behaves unexpectedly, to find the cause before fixing it."


@pytest.fixture
def library(write_skill):
    write_skill("debugging", DEBUGGING)
    write_skill("planning", "Write an implementation plan for a feature, before any code.")
    write_skill("azure-dns", "Configure and troubleshoot Azure DNS zones, records and errors.")


@pytest.fixture
def activated(route):
    return lambda message, **options: route(message, **options).activated


def test_symptom_brings_the_general_skill_and_not_a_products(library, activated, either_mode):
    assert activated(BUG) == ("debugging",)


def test_short_symptoms_bring_it_beside_skills_for_special_failures(starter_skills, activated):
    symptoms = BUG, "search returns duplicates", "emails aren't arriving anymore"

    assert [activated(each) for each in symptoms] == [("debug",)] * 3


@pytest.mark.parametrize(
    "caveat",
    [
        "Don't document obvious code.",
        "The task is unrelated to documenting code.",
        "There is no code to document.",
    ],
)
def test_caveat_on_a_skills_own_job_does_not_turn_that_job_away(
    library, activated, write_skill, caveat
):
    body = f"## When NOT to use\n\n- {caveat}\n- Writing a changelog or release notes"
    write_skill("write-docs", "Write or update the README, guides and reference pages.", body)

    assert activated("document this code") == ("write-docs",)
    assert activated("write the changelog and release notes") == ()


def test_one_skill_serves_a_kind(library, activated, write_skill):
    write_skill("bug-hunt", "Debug any error, crash or wrong result methodically.")

    assert len(activated(BUG)) == 1


def test_why_names_the_kind(library, cli):
    told = json.loads(cli("why", "debugging", BUG, "--json").stdout)

    assert "asks for debugging" in cli("why", "debugging", BUG).stdout
    assert '"kind": "bug"' in json.dumps(told)


def test_yes_brings_what_the_reply_offered(library, activated):
    long_reply = "I fixed the crash, and the tests pass. " * 200

    assert activated("yes", reply=f"{long_reply}\n\nShall I write the plan?") == ("planning",)
    assert activated("yes", reply="Should the button be blue?") == ()
    assert activated("yes") == ()


@pytest.mark.parametrize(
    ("skill", "description", "offer"),
    [
        ("write-docs", "Write or update the README and guides.", "Want me to update the README?"),
        ("changelog", "Write the changelog.", "Do you want me to draft the release notes?"),
    ],
)
def test_offer_brings_its_skill_only_if_it_is_accepted(
    library, activated, write_skill, skill, description, offer
):
    write_skill(skill, description)

    assert activated("yes please", reply=offer) == (skill,)
    assert activated("no thanks", reply=offer) == ()


def test_muted_skill_hands_its_kind_to_no_other(library, activated, write_skill, cli):
    write_skill("bug-hunt", "Debug any error, crash or wrong result methodically.")
    (first,) = activated(BUG)

    cli("mute", first)

    assert activated(BUG) == ()


def test_lesson_carries_over_to_other_work_of_its_kind(library, activated, write_skill, cli):
    write_skill("house-rules", "Use before touching code. Go step by step, and verify each step.")
    other = "this class has grown far too complicated, simplify it"
    assert activated(other) == ()

    cli("teach", "house-rules", "refactor the payment module")
    cli("teach", "house-rules", "clean up the duplicated helpers in utils")

    assert activated(other) == ("house-rules",)
    assert "house-rules" not in activated("commit and push")


def test_lesson_does_not_make_a_products_skill_general(library, activated, cli):
    cli("teach", "azure-dns", "the site doesn't resolve any more")

    assert activated("saving a comment throws a TypeError") == ("debugging",)
