"""A watcher runs in a process of its own, and the router that answers is in this one."""

import json
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from sea.engine import Engine
from sea.engine import watcher as watching
from sea.engine.watcher import Reloader
from sea.store.recording import SETTLE_S
from tests.helpers import eventually
from tests.store.helpers import (
    BREAD,
    DEPLOY,
    LOAF,
    activate,
    append,
    edit_json,
    entity_of,
    version_names,
)


@pytest.fixture
def start_watch():
    """Start `sea watch`, and return the list into which its reports come."""
    processes = []

    def start(*options):
        command = [sys.executable, "-I", "-m", "sea", "watch", "--json", *options]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        processes.append(process)
        assert any(line.startswith(b"Watching") for line in process.stderr)
        reports = []
        lines = map(json.loads, process.stdout)
        threading.Thread(target=lambda: [reports.append(each) for each in lines]).start()
        return reports

    yield start
    for process in processes:
        process.terminate()
    assert [process.wait() for process in processes] == [0] * len(processes)


@pytest.fixture
def start_watcher():
    """Run a watcher in a thread, with sweeps so rare that only events can explain a change."""
    running = []

    def start(*seas, interval_s=3600):
        reloader, swept = Reloader(lambda: seas), threading.Semaphore(0)

        def sweep(**how):
            found = reloader.sweep(**how)
            swept.release()
            return found

        watched = SimpleNamespace(sweep=sweep, matters=reloader.matters)
        watcher = watching.Watcher(watched, interval_s=interval_s)
        thread = threading.Thread(target=watcher.run)
        running.append((watcher, thread))
        thread.start()
        # The second sweep comes once the watches are set.
        assert swept.acquire(timeout=120) and swept.acquire(timeout=120)
        return watcher

    yield start
    for watcher, thread in running:
        watcher.stop()
        thread.join()


@pytest.fixture
def path(write_skill, sea):
    path = write_skill("helper", DEPLOY, "Tag the release.\n")
    sea.record()
    return path


def fires(sea, skill="helper"):
    return skill in sea.route(LOAF).activated


def versions(home, skill="helper"):
    return version_names(home.memory / skill)


def about_bread(path):
    return path.read_text().replace(DEPLOY, BREAD)


@pytest.mark.parametrize("options", [[], ["--interval", "0.1"]])
def test_a_router_in_another_process_answers_from_the_new_text(
    path, library, home, start_watch, options
):
    reports = start_watch(*options)
    assert not fires(library)

    path.write_text(about_bread(path))

    eventually(lambda: fires(library) and reports)
    assert [(each["skill"], each["version"]) for each in reports] == [("helper", "1.0.1")]
    assert versions(home) == ["1.0.0", "1.0.1"]


def test_two_watchers_make_one_version_of_each_edit(path, home, start_watch, keywords_only):
    one, two = start_watch(), start_watch()

    for count in range(1, 6):
        append(path, f"Edit {count}.\n")
        eventually(lambda count=count: len(one + two) >= count)

    assert versions(home) == [f"1.0.{number}" for number in range(6)]
    assert sorted(each["version"] for each in one + two) == versions(home)[1:]


def test_an_edit_embeds_only_that_skill(starter_skills, sea):
    sea.refresh(record=True)
    rows = dict(zip(sea.library.skills, sea.router().index.matrix.tolist(), strict=True))
    path, before = starter_skills / "deploy/SKILL.md", sea.vectors.embedded
    path.write_text(path.read_text().replace("\n# ", "\n# Baking and ", 1))

    sea.refresh(record=True)

    now = zip(sea.library.skills, sea.router().index.matrix.tolist(), strict=True)
    assert [skill.id for skill, row in now if row not in rows.values()] == ["deploy"]
    assert 1 <= sea.vectors.embedded - before <= 3


def test_saves_by_rename_are_seen_time_after_time(path, home, start_watcher, keywords_only):
    start_watcher(Engine())

    for count in (2, 3):
        text, draft = path.read_text(), path.with_name("draft~")
        path.rename(path.with_name("backup~"))
        draft.write_text(f"{text}Edit {count}.\n")
        draft.rename(path)
        eventually(lambda count=count: len(versions(home)) == count)


@pytest.mark.parametrize("cut", [0, 30, -8], ids=["empty", "in front matter", "in the body"])
def test_a_half_written_file_makes_one_version(path, home, start_watcher, keywords_only, cut):
    start_watcher(Engine())
    text = about_bread(path)

    with path.open("w") as file:
        file.write(text[:cut])
        file.flush()
        time.sleep(SETTLE_S / 5)
        file.write(text[cut:])

    eventually(lambda: len(versions(home)) > 1)
    assert versions(home) == ["1.0.0", "1.0.1"]
    assert (home.memory / "helper/snapshots/v1.0.1.md").read_text() == text
    assert [folder.name for folder in home.memory.glob("*/")] == ["helper"]


def test_a_text_that_only_looks_unfinished_is_routed_on_at_once_and_kept_later(path, sea, home):
    assert not fires(sea)
    reloader, watched = Reloader(lambda: [watched]), Engine()
    reloader.sweep(prompted=True)
    path.write_text(about_bread(path).strip())

    assert reloader.sweep(prompted=True).again
    assert (fires(sea), versions(home)) == (True, ["1.0.0"])

    eventually(lambda: not reloader.sweep(prompted=False).again)
    assert versions(home) == ["1.0.0", "1.0.1"]


def test_two_edits_in_a_row_end_at_the_second(path, library, home, start_watcher):
    start_watcher(Engine())
    assert not fires(library)

    append(path, "First.\n")
    time.sleep(0.05)
    path.write_text(about_bread(path))

    snapshots = home.memory / "helper/snapshots"
    eventually(
        lambda: (
            fires(library) and path.read_bytes() in map(Path.read_bytes, snapshots.glob("v*.md"))
        )
    )
    assert len(versions(home)) <= 3


def test_a_checkout_of_200_skills_makes_a_version_of_each(
    write_skill, home, start_watcher, keywords_only
):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        subprocess.run(command, cwd=home.skills, check=True, capture_output=True)

    names = [f"skill-{number}" for number in range(200)]
    for branch, description in (("bread", BREAD), ("deploy", DEPLOY)):
        for name in names:
            write_skill(name, description, "A body.\n")
        git("init")
        git("checkout", "-b", branch)
        git("add", ".")
        git("commit", "-m", branch)
    sea = Engine()
    sea.refresh(record=True)
    start_watcher(Engine())

    git("checkout", "bread")

    eventually(lambda: {skill.description for skill in sea.router().index.skills} == {BREAD})
    eventually(lambda: all(versions(home, name) == ["1.0.0", "1.0.1"] for name in names))


def test_a_later_root_and_additions_renames_and_deletions_are_followed(
    write_skill, user_home, sea, start_watcher, keywords_only
):
    def wait_for(**descriptions):
        """A router can be ahead of the watcher, which would then miss a change and its undoing."""
        for library in (lambda: watched.library, lambda: sea.router().index):
            eventually(
                lambda of=library: {s.id: s.description for s in of().skills} == descriptions
            )

    watched, root = Engine(), user_home / ".claude/skills"
    start_watcher(watched)
    wait_for()

    write_skill("bread", BREAD, "A body.\n", root=root)
    wait_for(bread=BREAD)
    (root / "bread").rename(root / "loaf")
    write_skill("loaf", BREAD, "A body.\n", root=root)
    wait_for(loaf=BREAD)
    shutil.rmtree(root)
    path = write_skill("loaf", DEPLOY, "A body.\n", root=root)
    wait_for(loaf=DEPLOY)
    path.unlink()
    wait_for()


def test_a_hand_edited_topic_is_reloaded_and_a_counter_costs_no_sweep(
    path, sea, home, start_watcher
):
    watched = Engine()
    reloader = Reloader(lambda: [watched])
    reloader.sweep(prompted=True)
    state = home.memory / "helper/state.json"
    activate(entity_of(sea, "helper"))
    assert not reloader.matters(str(state))

    start_watcher(watched)
    assert not fires(sea)
    edit_json(state, hot_topics=["sourdough loaf"])

    eventually(lambda: fires(sea))


def test_one_watcher_serves_several_projects(write_skill, tmp_path, start_watcher, keywords_only):
    paths = [
        write_skill("deploy", DEPLOY, "A body.\n", root=tmp_path / name / ".claude/skills")
        for name in ("one", "two")
    ]
    seas = [Engine(project=tmp_path / name) for name in ("one", "two")]
    entities = [entity_of(sea, "deploy") for sea in seas]
    start_watcher(*seas)
    eventually(lambda: all(entity.history().versions for entity in entities))

    append(paths[1], "More.\n")

    eventually(lambda: [len(entity.history().versions) for entity in entities] == [1, 2])


@pytest.mark.parametrize("fault", ["no events", "no watches left"])
def test_the_sweep_finds_what_events_miss(path, home, start_watcher, monkeypatch, fault):
    def watch(*folders, stop_event, **options):
        if fault == "no watches left":
            raise OSError("OS file watch limit reached")
        while not stop_event.wait(0.02):
            yield set()

    monkeypatch.setitem(sys.modules, "watchfiles", SimpleNamespace(watch=watch))
    start_watcher(Engine(), interval_s=0.2)

    append(path, "More.\n")

    eventually(lambda: len(versions(home)) == 2)


def test_an_edit_makes_only_that_skill_anew(starter_skills, sea):
    before = sea.scan().skills
    append(before[0].path, "An edit.\n")

    after = sea.scan().skills

    assert [new for new, old in zip(after, before, strict=True) if new is not old] == [after[0]]


def test_a_watched_edit_looks_at_no_other_skill_and_ends_as_a_full_scan_does(
    path, write_skill, sea, home, monkeypatch
):
    write_skill("other", "Answer questions about tax returns.", "A body.\n")
    reloader = Reloader(lambda: [sea])
    reloader.sweep(prompted=True)
    path.write_text(about_bread(path))

    with monkeypatch.context() as patch:
        patch.delattr("sea.skills.discovery._Walker.run")
        reloader.sweep(prompted=True, paths=[str(path), f"{path}~"])
        decision = sea.route(LOAF)

    assert (decision.activated, versions(home)) == (("helper",), ["1.0.0", "1.0.1"])
    assert decision.to_dict(everything=True) == Engine().route(LOAF).to_dict(everything=True)
    assert sea.library is sea.scan()


@pytest.mark.parametrize(
    "edit",
    [
        lambda path: path.write_text(path.read_text().replace("helper", "renamed")),
        lambda path: path.write_text(path.read_text().replace("helper", "other")),
        lambda path: path.write_text("No front matter.\n"),
        lambda path: path.write_text(path.read_text().replace("---", "---\nhidden: [", 1)),
        lambda path: path.write_bytes(b""),
        lambda path: path.unlink(),
    ],
    ids=["a new name", "another's name", "no front matter", "bad YAML", "emptied", "deleted"],
)
@pytest.mark.parametrize("watched", [True, False])
def test_an_edit_that_changes_more_than_a_text_ends_as_a_first_scan_does(
    keywords_only, write_skill, sea, edit, watched
):
    path = write_skill("helper", DEPLOY, "A body.\n")
    write_skill("other", BREAD, "A body.\n")
    reloader = Reloader(lambda: [sea])
    reloader.sweep(prompted=True)

    edit(path)
    reloader.sweep(prompted=True, paths=[str(path)] * watched)

    kept, fresh = sea.snapshot().library, Engine().scan()
    for part in ("skills", "warnings", "left_out"):
        assert getattr(kept, part) == getattr(fresh, part)


def test_another_router_reads_only_the_skill_that_was_announced_as_edited(
    path, write_skill, sea, monkeypatch
):
    watching = Engine()
    watching.refresh(record=True)
    assert not fires(sea)
    path.write_text(about_bread(path))
    watching.refresh(record=True)

    with monkeypatch.context() as patch:
        patch.delattr("sea.skills.discovery._Walker.run")
        assert fires(sea)

    append(path, "More.\n")
    write_skill("helper", DEPLOY, "A namesake.\n", root=Path.home() / ".claude/skills")
    watching.refresh(record=True)
    assert sea.snapshot().library.skills == Engine().scan().skills
    assert sea.library.left_out
