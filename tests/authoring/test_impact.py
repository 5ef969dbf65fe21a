import json
import shlex

import pytest

from tests.authoring.conftest import BAKE, BREAD, MERGE, NOTHING, PDF, ROTATE, case, write_cases
from tests.helpers import eventually

GUITAR = "Tune a guitar, and change its strings.\n"
LOST = "v1.0.1 lost 2 of its 2 examples"


@pytest.fixture
def examples(cli, pdf, bread):
    write_cases(pdf, case(MERGE, ["papers"]), case(NOTHING))
    write_cases(bread, case(BAKE, ["loaves"]))
    cli("teach", "papers", ROTATE)


def test_watch_diff_and_history_show_the_loss_and_a_rollback_that_undoes_it(
    cli, report, examples, write_skill
):
    write_skill("papers", GUITAR)
    assert "This text lost 2 of its 2 examples" in cli("diff", "papers").stdout

    for command in (["watch", "--check"], ["diff", "papers"], ["history", "papers"]):
        shown = cli(*command).stdout
        assert LOST in shown
        assert "sea rollback papers 1.0.0" in shown

    cli(*shlex.split(report("diff", "papers")["impact"]["rollback"])[1:])
    impacts = report("history", "papers")["impact"]
    assert impacts["1.0.1"]["summary"] == LOST
    assert impacts["1.0.2"] == {"summary": "v1.0.2 won 2 of its 2 examples", "rollback": None}


def test_examples_taken_from_another_skill_are_counted(
    cli, report, examples, write_skill, configure
):
    configure("[routing]\nmax_skills = 1")
    write_skill("loaves", "Bake cakes, pastry and sourdough bread, and all else from an oven.")
    cli("index")
    write_skill("papers", f'{BREAD} "{BAKE}"', f"{BAKE}. " * 5)

    (change,) = report("watch", "--check")["changes"]

    assert change["impact"]["summary"].endswith("and took 1 example from loaves")


def test_firing_where_no_skill_is_wanted_is_harm(report, examples, write_skill):
    write_skill("papers", f'{PDF} Also for "{NOTHING}".')

    impact = report("diff", "papers")["impact"]

    assert [(each["kind"], each["message"]) for each in impact["shifts"]] == [("intruded", NOTHING)]
    assert impact["rollback"]


def test_harmless_edit_says_so_and_a_mute_hides_no_harm(cli, report, examples, write_skill):
    write_skill("papers", PDF, "Use qpdf, and check the result.")
    impact = report("diff", "papers")["impact"]
    assert "changed no routing (4 examples tried)" in impact["summary"]
    assert impact["rollback"] is None

    cli("mute", "papers")
    write_skill("papers", GUITAR)
    assert "lost 2" in report("diff", "papers")["impact"]["summary"]


def test_stored_impact_holds_no_message_and_may_be_damaged(cli, examples, write_skill, home):
    write_skill("papers", GUITAR)
    cli("watch", "--check")
    path = home.memory / "papers/impact.json"
    assert ROTATE not in path.read_text()

    path.write_text("{")

    assert LOST in cli("history", "papers").stdout


def test_diff_works_without_examples_and_past_a_snapshot_that_is_no_skill(cli, report, pdf):
    cli("index")
    pdf.write_text(pdf.read_text() + "\nMore.\n")
    assert report("diff", "papers")["impact"] is None

    write_cases(pdf, case(MERGE, ["papers"]))
    (pdf.parents[2] / "skill-memory/papers/snapshots/v1.0.0.md").write_text("\n")
    result = cli("diff", "papers")
    assert result.exit_code == 0
    assert "impact is not known" in result.stderr


def test_daemon_records_the_impact_of_an_edit(cli, home, hook, pdf, write_skill):
    write_cases(pdf, case(MERGE, ["papers"]), case(ROTATE, ["papers"]))
    cli("index")
    hook.send(MERGE)

    write_skill("papers", GUITAR, "Slowly.\n")

    stored = home.memory / "papers/impact.json"
    eventually(stored.exists)
    assert json.loads(stored.read_text())["1.0.1"]["summary"] == LOST


def test_a_new_skill_that_takes_an_example_is_reported_with_a_mute_that_undoes_it(
    cli, report, examples, write_skill, configure
):
    configure("[routing]\nmax_skills = 1")
    write_skill("loaves", "Bake cakes, pastry and sourdough bread, and all else from an oven.")
    cli("index")
    write_skill("sourdough", f'{BREAD} "{BAKE}"', f"{BAKE}. " * 5)

    (change,) = report("watch", "--check")["changes"]

    noted = {"summary": "v1.0.0 took 1 example from loaves", "rollback": "sea mute sourdough"}
    assert change["impact"].items() >= {"old": None, **noted}.items()
    assert report("history", "sourdough")["impact"] == {"1.0.0": noted}


def test_a_library_that_is_seen_for_the_first_time_has_no_impacts(report, pdf, bread):
    write_cases(pdf, case(MERGE, ["papers"]))

    changes = report("watch", "--check")["changes"]

    assert [(each["kind"], each["impact"]) for each in changes] == [("added", None)] * 2
