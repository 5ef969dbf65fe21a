from pathlib import Path

import pytest

from sea import Sea
from tests.routing.conftest import MANUAL, names


@pytest.fixture
def named(starter_skills, write_skill):
    write_skill("publish", "Upload the package to PyPI.", **MANUAL)
    write_skill("phi:veritas", "What is true can bear a look.", folder="truth-lens")
    with Sea() as sea:
        yield sea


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
def test_skill_asked_for_by_name_is_activated(named, why, message, wanted):
    decision = named.route(message)

    assert (decision.activated[0], decision.candidates[0].score) == (wanted, 1)
    assert why(wanted, message)["cause"] == "requested"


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
def test_mention_or_refusal_does_not_activate(named, why, message, cause):
    assert "rollback" not in named.route(message).activated
    assert why("rollback", message)["cause"] == cause


@pytest.mark.parametrize(
    "message",
    ["set $DEBUG to 1", "copy it to /debug", "see https://example.org/debug", "a/debug/b"],
)
def test_path_or_variable_is_not_a_name(named, why, message):
    assert why("debug", message)["cause"] not in ("requested", "mentioned")


@pytest.mark.parametrize("message", ["Do not use the deploy skill", "I wrote the deploy skill"])
def test_name_in_passing_does_not_draw_a_neighbour(named, message):
    assert named.route(message).activated == ()


@pytest.mark.parametrize("message", ["Use the deploy skill", "use deploy skill please", "/deploy"])
def test_bare_request_activates_nothing_else(named, message):
    assert named.route(message).activated == ("deploy",)


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        ("/rollback the production deploy", ("rollback",)),
        ("use debug on the test that fails", ("debug",)),
        ("/rollback and write the release notes for 2.3", ("rollback", "release-notes")),
    ],
)
def test_words_beside_a_name_bring_no_rival_but_may_ask_for_more(named, message, wanted):
    assert named.route(message).activated == wanted


def test_several_skills_can_be_asked_for_or_refused_at_once(named):
    assert named.route("use the debug and write-tests skills").activated == (
        "debug",
        "write-tests",
    )
    assert named.route("use the deploy skill, not the rollback skill").activated == ("deploy",)


def test_manual_only_skill_waits_to_be_asked_for(named, ranked, why):
    assert "publish" not in names(ranked("upload the package to PyPI"))
    assert why("publish", "upload the package to PyPI")["cause"] == "manual_only"
    assert named.route("use the publish skill").activated == ("publish",)
    assert ranked("/publish", "--scoring", "cosine")["activated"] == ["publish"]


def namings(wanted):
    for line in Path(__file__).with_name("namings.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("="):
            meant = line.split()[1]
        elif line and not line.startswith("#") and meant == wanted:
            yield line.replace("\\n", "\n")


@pytest.mark.parametrize("meant", ["requested", "doubtful", "refused", "mentioned"])
def test_name_is_read_as_it_is_meant_in_each_language(no_model, write_skill, route, why, meant):
    # No message is about these skills, so only a name can bring one.
    write_skill("rollback", "Prune fruit trees.")
    write_skill("wipe-staging", "Sow carrots.", **MANUAL)
    write_skill("debug", "Water tomatoes.")
    messages = list(namings(meant))

    assert messages
    for message in messages:
        ordinary = why("rollback", message.replace("NAME", "rollback"))["cause"]
        manual = route(message.replace("NAME", "wipe-staging")).activated
        assert ("wipe-staging" in manual) == (meant == "requested"), message
        if meant == "mentioned":
            assert ordinary not in ("requested", "refused"), message
        else:
            assert ordinary == {"doubtful": "pointer"}.get(meant, meant), message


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
    assert "publish" not in named.route(message).activated


def test_mute_outranks_a_request(named, cli, why):
    cli("mute", "publish")

    assert named.route("/publish").activated == ()
    assert why("publish", "/publish")["cause"] == "muted"
