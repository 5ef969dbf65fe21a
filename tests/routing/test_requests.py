from dataclasses import replace
from pathlib import Path

import pytest

from sea.store.overrides import Mute, Overrides
from tests.routing.library import router, skill, starter

PUBLISH = skill("publish", "Upload the package to PyPI.", **{"disable-model-invocation": True})
VERITAS = replace(skill("phi:veritas", "What is true can bear a look."), aliases=("truth-lens",))


@pytest.fixture(scope="module")
def named():
    return router([*starter(), PUBLISH, VERITAS])


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("Use the rollback skill", "rollback"),
        ("could you please run the `rollback` skill on this?", "rollback"),
        ("Can you help me run the rollback skill?", "rollback"),
        ("the soup is cold, use skill rollback", "rollback"),
        ("look at my poem using the code review skill", "code-review"),
        ("don't forget to use the debug skill", "debug"),
        ("rollback skill please", "rollback"),
        ("use commit-message", "commit-message"),
        ("/rollback", "rollback"),
        ("/rollback to the one from Friday", "rollback"),
        ("all green. /publish", "publish"),
        ("ok now /publish it", "publish"),
        ("look this over with $code-review", "code-review"),
        ("$publish", "publish"),
        ("use phi:veritas", "phi:veritas"),
        ("use the veritas skill", "phi:veritas"),
        ("/truth-lens", "phi:veritas"),
        ("请使用 /rollback", "rollback"),
        ("请使用debug技能", "debug"),
        ("debugスキルを使って", "debug"),
    ],
)
def test_skill_asked_for_by_name_is_activated(named, message, wanted):
    decision = named.decide(message)

    assert (decision.activated[0], decision.candidates[0].score) == (wanted, 1)
    assert decision.trace.verdict(wanted).cause == "requested"


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("what does the rollback skill do?", "mentioned"),
        ("should I use the rollback skill?", "mentioned"),
        ("show me how to use the rollback skill", "mentioned"),
        ("I was using the rollback skill yesterday", "mentioned"),
        ("the rollback skill has a typo", "mentioned"),
        ("fix the typo in skills/rollback/SKILL.md", "mentioned"),
        ("what is /rollback for?", "mentioned"),
        ("/rollback is broken", "mentioned"),
        ('rename "rollback" to something shorter', "mentioned"),
        ("怎么使用rollback技能", "mentioned"),
        ("不要用rollback技能", "refused"),
        ("rollbackスキルは使わないで", "refused"),
        ("don't use the rollback skill", "refused"),
        ("revert the release, but do not run /rollback", "refused"),
        ("revert the deploy without the rollback skill", "refused"),
    ],
)
def test_mention_or_refusal_does_not_activate(named, message, cause):
    decision = named.decide(message)

    assert "rollback" not in decision.activated
    assert decision.trace.verdict("rollback").cause == cause


@pytest.mark.parametrize(
    "message",
    ["set $DEBUG to 1", "copy it to /debug", "see https://example.org/debug", "a/debug/b"],
)
def test_path_or_variable_is_not_a_name(named, message):
    assert named.decide(message).trace.verdict("debug").cause not in ("requested", "mentioned")


@pytest.mark.parametrize("message", ["Do not use the deploy skill", "I wrote the deploy skill"])
def test_name_in_passing_does_not_draw_a_neighbour(named, message):
    assert named.decide(message).activated == ()


@pytest.mark.parametrize("message", ["Use the deploy skill", "use deploy skill please", "/deploy"])
def test_bare_request_activates_nothing_else(named, message):
    assert named.decide(message).activated == ("deploy",)


def test_several_skills_can_be_asked_for_or_refused_at_once(named):
    assert named.decide("use the debug and write-tests skills").activated == (
        "debug",
        "write-tests",
    )
    assert named.decide("use the deploy skill, not the rollback skill").activated == ("deploy",)


def test_manual_only_skill_waits_to_be_asked_for(named):
    unasked = named.decide("upload the package to PyPI")

    assert "publish" not in [candidate.skill for candidate in unasked.ranked]
    assert unasked.trace.verdict("publish").cause == "manual_only"
    assert named.decide("use the publish skill").activated == ("publish",)
    assert named.decide("/publish", scoring="cosine").activated == ("publish",)


def namings():
    for line in Path(__file__).with_name("namings.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("="):
            meant = line.split()[1]
        elif line and not line.startswith("#"):
            yield line.replace("\\n", "\n"), meant


@pytest.fixture(scope="module")
def garden():
    """No message below is about these skills, so only a name can bring one."""
    manual = {"disable-model-invocation": True}
    skills = [
        skill("rollback", "Prune fruit trees."),
        skill("wipe-staging", "Sow carrots.", **manual),
        skill("debug", "Water tomatoes."),
    ]
    return router(skills, model=False)


@pytest.mark.parametrize(("message", "meant"), list(namings()))
def test_name_is_read_as_it_is_meant_in_each_language(garden, message, meant):
    ordinary = garden.decide(message.replace("NAME", "rollback")).trace.verdict("rollback").cause
    manual = garden.decide(message.replace("NAME", "wipe-staging")).activated

    assert ("wipe-staging" in manual) == (meant == "requested")
    if meant == "mentioned":
        assert ordinary not in ("requested", "refused")
    else:
        assert ordinary == {"doubtful": "pointer"}.get(meant, meant)


@pytest.mark.parametrize(
    "message",
    [
        "use publish mode",
        "use the publish",
        "run publish",
        "use debug and publish",
        "why?\n" + "step_1: ok\n" * 30 + "Now use publish\n" + "step_2: ok\n" * 30,
    ],
)
def test_plain_word_or_line_of_a_paste_releases_no_manual_only_skill(named, message):
    assert "publish" not in named.decide(message).activated


def test_mute_outranks_a_request():
    decision = router([PUBLISH], {"publish": Overrides(mutes=(Mute(),))}).decide("/publish")

    assert decision.ranked == ()
    assert decision.trace.muted == (PUBLISH,)
