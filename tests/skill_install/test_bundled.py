"""What comes with SEA: `sea add --starters` and `sea scripts`."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import REPOSITORY

STARTER_SKILLS, ORIGINAL_SCRIPTS = REPOSITORY / "skills", REPOSITORY / "scripts"
OLD_SCORER = 'SKILL_DESCRIPTIONS = {"deploy": {"purpose": "Written long ago"}}'


@pytest.fixture(autouse=True)
def no_model(configure):
    configure('[embedding]\nbackend = "off"\n')


def ids(result):
    return [each["id"] for each in json.loads(result.stdout)["skills"]]


@pytest.mark.parametrize(
    "command", ["list", "route hello", "index", "status", "doctor", "recall how", "search how"]
)
def test_a_user_with_no_skills_is_told_of_the_starters(cli, command):
    assert "sea add --starters" in cli(*command.split()).output


def test_the_starters_are_not_offered_where_they_would_not_be_seen(cli, tmp_path):
    assert "--starters" not in cli("list", "--skills", tmp_path / "work").output


def test_all_the_starters_are_installed_unless_some_are_named(cli):
    cli("add", "--starters", "deploy", "deb*")
    assert ids(cli("list", "--json")) == ["debug", "deploy"]

    cli("add", "--starters")
    assert ids(cli("list", "--json")) == sorted(each.name for each in STARTER_SKILLS.iterdir())


def test_a_later_sea_in_another_place_updates_its_starters(cli, tmp_path):
    cli("add", "--starters", "deploy")
    later = tmp_path / "later"
    for folder in ("sea", "skills"):
        shutil.copytree(REPOSITORY / folder, later / folder)
    (later / "skills/deploy/checklist.md").write_text("New in this release.")

    command = [sys.executable, "-m", "sea", "add", "--starters", "deploy"]
    said = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(later)}, text=True)

    assert "Updated deploy" in said


@pytest.mark.parametrize("arguments", ["", "--starters --ref main", "--starters deploy --all"])
def test_add_needs_one_source(cli, arguments):
    assert cli("add", *arguments.split()).exit_code == 2


def test_the_old_scripts_are_imported_and_backed_up_before_they_are_replaced(cli, home):
    old = home.root / "scripts/sea/tier2_scorer.py"
    old.parent.mkdir(parents=True)
    old.write_text(OLD_SCORER)

    result = cli("scripts", "--json")

    (backup,) = home.backups.glob("scripts-*/*")
    assert json.loads(result.stdout)["backup"] == str(backup.parent)
    assert backup.read_text() == OLD_SCORER
    assert "Written long ago" in (home.memory / "deploy/profile.json").read_text()
    assert "`sea scripts`" in (home.root / "imported.txt").read_text()
    assert old.read_bytes() == (ORIGINAL_SCRIPTS / old.name).read_bytes()
    assert json.loads(cli("scripts", "--json").stdout)["backup"] is None


def test_written_scripts_run_with_a_python_that_has_no_sea(cli, write_skill, tmp_path):
    write_skill("deploy", "Release the service.")
    names = json.loads(cli("scripts", tmp_path / "bin", "--json").stdout)["scripts"]
    (tmp_path / "link").symlink_to(tmp_path / "bin/skill_controller.py")

    command = [os.path.realpath(sys.executable), tmp_path / "link", "mute", "deploy"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)

    assert (done.stdout, done.stderr) == ("deploy is muted.\n", "")
    assert [os.access(tmp_path / "bin" / name, os.X_OK) for name in names] == [True] * 6


def test_an_old_script_that_is_a_link_stays_one_and_runs(cli, write_skill, tmp_path):
    write_skill("deploy", "Release the service.")
    real, link = (tmp_path / each / "skill_controller.py" for each in ("dotfiles", "bin"))
    for each in real, link:
        each.parent.mkdir()
        each.with_name("_shim.py").write_text(f"# of {each.parent.name}")
    real.write_text("# old")
    link.symlink_to(real)

    backup = json.loads(cli("scripts", link.parent, "--json").stdout)["backup"]

    command = [os.path.realpath(sys.executable), link, "mute", "deploy"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr, link.is_symlink()) == ("deploy is muted.\n", "", True)
    kept = {each.read_text() for each in Path(backup).iterdir()}
    assert kept == {"# old", "# of bin", "# of dotfiles"}


def test_a_script_whose_sea_has_gone_says_how_to_mend_it(cli, tmp_path):
    cli("scripts", tmp_path / "bin")
    place = tmp_path / "bin/_installation.json"
    place.write_text(json.dumps(dict.fromkeys(json.loads(place.read_text()), "/gone")))

    command = [sys.executable, "-S", tmp_path / "bin/tier1_router.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)

    assert done.returncode == 1
    assert f"Run `sea scripts {tmp_path / 'bin'}`" in done.stderr


def test_scripts_are_not_written_over_their_source(cli):
    assert cli("scripts", ORIGINAL_SCRIPTS).exit_code == 2
