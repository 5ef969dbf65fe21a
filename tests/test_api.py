from dataclasses import asdict

import pytest

import sea

ROLLBACK = "the release broke prod, back it out"


def public_names(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def test_an_open_sea_offers_its_documented_methods_and_nothing_else():
    with sea.Sea() as library:
        assert public_names(library) == {
            "turn",
            "route",
            "recall",
            "teach",
            "feedback",
            "mute",
            "unmute",
        }


def test_a_decision_holds_what_the_command_prints(starter_skills):
    with sea.Sea() as library:
        decision = library.route(ROLLBACK)
    printed = sea.route_message(ROLLBACK)

    assert isinstance(decision, sea.Decision)
    assert public_names(decision) == set(printed)
    assert decision.activated == ("rollback",)
    assert [asdict(each) for each in decision.candidates] == [
        pytest.approx(each, abs=1e-4) for each in printed["candidates"]
    ]


def test_recall_returns_passages_that_say_where_they_stand(starter_skills):
    with sea.Sea() as library:
        recall = library.recall("roll back a release")

    best = recall.passages[0]
    assert isinstance(recall, sea.Recall) and isinstance(best, sea.Passage)
    assert public_names(recall) == {"passages", "mode", "corrections"}
    assert best.kind == "skill" and best.path.parent.name == best.name
    assert best.text in best.path.read_text()


@pytest.mark.parametrize(
    ("options", "complaint"), [({"host": "cluade-code"}, "Did you mean"), ({"skills": []}, "empty")]
)
def test_a_wrong_option_is_refused_at_once(options, complaint):
    with pytest.raises(sea.SeaError, match=complaint):
        sea.Sea(**options)


def test_a_folder_of_skills_that_is_not_there_gets_a_warning(tmp_path, caplog):
    with sea.Sea(skills=iter([tmp_path / "skils"])):
        assert "skils is not a folder" in caplog.text


def test_turns_in_place_of_texts_are_named_as_the_fault():
    with sea.Sea() as library, pytest.raises(TypeError, match="history, must be a str"):
        library.route("do it", history=[{"role": "user", "content": ROLLBACK}])


@pytest.mark.parametrize(
    "call", [sea.route_message, sea.is_muted, lambda skill: sea.score_skill(skill, ROLLBACK)]
)
def test_an_original_function_names_an_argument_that_is_no_text(call):
    with pytest.raises(TypeError, match="must be a str, and not NoneType"):
        call(None)
