"""The watcher on the real watchfiles, where that fails or stays silent."""

import os
import subprocess
import sys
import threading
import time
from itertools import count

import pytest

from sea.engine import watcher as watching
from tests.helpers import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inotify, and names of any bytes")


class Folders:
    def __init__(self, *folders):
        self.folders, self.sweeps, self.events = tuple(map(str, folders)), 0, []

    def sweep(self, *, prompted, paths):
        self.sweeps += 1
        return watching.Sweep(self.folders)

    def matters(self, path):
        self.events.append(path)
        return True


@pytest.fixture
def watch():
    """Sweeps are so rare that only an event, or the lack of a watch, can explain one."""
    running = []

    def start(*folders):
        watched = Folders(*folders)
        watcher = watching.Watcher(watched, interval_s=3600)
        running.append((watcher, threading.Thread(target=watcher.run)))
        running[-1][1].start()
        eventually(lambda: watched.sweeps >= 2)
        return watched

    yield start
    for watcher, thread in running:
        watcher.stop()
        thread.join()


def sees_events(watched, folder):
    (folder / "SKILL.md").write_text("Edited.")
    return str(folder / "SKILL.md") in watched.events


def test_running_out_of_watches_is_reported_and_sweeps_take_over(tmp_path):
    for number in range(8):
        (tmp_path / f"skill-{number}").mkdir()
    # A user namespace has a limit of its own, so nothing else on the machine feels this one.
    limited = ["unshare", "-Ur", "sh", "-c", 'echo 3 > /proc/sys/user/max_inotify_watches && "$@"']
    if subprocess.run([*limited, "sh", "true"], capture_output=True, check=False).returncode:
        pytest.skip("no leave to make a user namespace")
    script = (
        "import glob, sys; from sea.engine.watcher import Sweep, Watcher\n"
        "class Watched:\n"
        "    def sweep(self, prompted, paths):\n"
        "        if not prompted: watcher.stop()\n"
        "        return Sweep(tuple(glob.glob(sys.argv[1])))\n"
        "watcher = Watcher(Watched(), interval_s=3600); watcher.run()"
    )

    command = [*limited, "sh", sys.executable, "-c", script, f"{tmp_path}/skill-*"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert "(OS file watch limit reached), so SEA looks every 5 s" in said


def test_missing_folder_and_one_with_an_odd_name_leave_the_others_watched(tmp_path, watch):
    odd = tmp_path / os.fsdecode(b"caf\xe9")
    odd.mkdir()
    work = tmp_path / "work"

    watched = watch(tmp_path / "missing", odd, work)

    eventually(lambda: sees_events(watched, work))


def test_watching_comes_back_after_an_event_on_an_odd_name(tmp_path, watch, monkeypatch, caplog):
    monkeypatch.setattr(watching, "_UNWATCHED_INTERVAL_S", 0.05)
    monkeypatch.setattr(watching, "_WATCH_AGAIN_S", 0.1)
    watched = watch(tmp_path)

    (tmp_path / os.fsdecode(b"caf\xe9")).touch()

    eventually(lambda: "cannot be watched" in caplog.text)
    eventually(lambda: sees_events(watched, tmp_path))


def test_costly_sweeps_of_unwatched_folders_come_more_seldom(tmp_path, watch, monkeypatch):
    monkeypatch.setattr(watching, "MOST_WATCHED", 1)
    monkeypatch.setattr(watching, "_UNWATCHED_INTERVAL_S", 0.01)
    watched = watch(tmp_path, tmp_path / "work")
    eventually(lambda: watched.sweeps >= 5)

    monkeypatch.setattr(time, "thread_time", count(0, 60).__next__)  # a sweep now takes a minute
    sweeps = watched.sweeps
    time.sleep(0.6)

    assert watched.sweeps <= sweeps + 2
