"""After an edit, only the skills that changed are looked at again."""

import shutil

import pytest

from sea.server.dashboard.diagnostics import Survey


@pytest.fixture
def surveyed(write_skill, sea):
    write_skill("pdf-fill", "Fill in the fields of PDF forms.", "See [it](gone.md).")
    write_skill("pdf-forms", "Fill in PDF forms and their fields.")
    write_skill("bake", "Bake sourdough bread.", "See [it](lost.md).")

    def survey():
        sea.refresh()
        made = Survey(sea)
        made.mend(sea.router())
        made.compare_all(sea.router())
        made.examine_all()
        return made

    return survey


def pairs(survey):
    return sorted(sorted((each.skill.id, each.rival.id)) for each in survey.overlaps)


def test_mending_after_an_edit_finds_what_a_whole_survey_does(surveyed, write_skill, home, sea):
    survey = surveyed()
    assert ["pdf-fill", "pdf-forms"] in pairs(survey)
    shutil.rmtree(home.skills / "pdf-forms")
    write_skill("pdf-fill", "Fill in the fields of PDF forms.", "No link now.")
    write_skill("loaf", "Bake a loaf of bread with a sourdough starter.", "See [it](new.md).")
    sea.refresh()

    assert survey.mend(sea.router())

    whole = surveyed()
    assert pairs(survey) == pairs(whole) and ["bake", "loaf"] in pairs(survey)
    links = {each.skills for each in survey.findings if each.kind == "broken_link"}
    assert links == {("bake",), ("loaf",)}
    alone = [{f for f in each.findings if len(f.skills) == 1} for each in (survey, whole)]
    assert alone[0] == alone[1]
