"""Any order of edits, deletions, bumps and rollbacks, beside a model of docs/control.md."""

import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from sea.engine import Engine
from sea.errors import NotFoundError
from sea.ops import versions

FIRST = b"---\nname: deploy\ndescription: Ship it.\n---\nOne.\n"
SOUND = (FIRST, FIRST.replace(b"One", b"Two"), FIRST.replace(b"\n", b"\r\n"), FIRST + b"Caf\xe9")
UNREADABLE = (b"", b"---\nname: deploy\na: " + b"[" * 30 + b"]" * 30 + b"\n---\n")


class Versions(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp(prefix="sea-"))
        self.folder = self.home / "skill-memory/deploy"
        self.path = self.home / "skills/deploy/SKILL.md"
        self.path.parent.mkdir(parents=True)
        self.app = Engine(home=self.home, skills=self.home / "skills")
        self.kept = {(1, 0, 0): FIRST}  # each version's text, oldest first
        self.save(FIRST)
        self.record()

    def teardown(self):
        self.app.close()
        shutil.rmtree(self.home)

    @property
    def latest(self):
        return self.kept[max(self.kept)]

    def keep(self, text, part="patch"):
        major, minor, patch = max(self.kept)
        following = {
            "major": (major + 1, 0, 0),
            "minor": (major, minor + 1, 0),
            "patch": (major, minor, patch + 1),
        }
        self.kept[following[part]] = text
        return name_of(following[part])

    def notice(self):
        if self.text in SOUND and self.text != self.latest:
            self.keep(self.text)

    @rule(text=st.sampled_from(SOUND + UNREADABLE))
    def save(self, text):
        self.path.write_bytes(text)
        self.text = text

    @rule()
    def delete(self):
        self.path.unlink(missing_ok=True)
        self.text = None

    @rule()
    def record(self):
        self.app.record()
        self.notice()
        assert self.app.record() == []

    @rule()
    def restart(self):
        self.app.close()
        self.app = Engine(home=self.home, skills=self.home / "skills")

    @rule()
    def lose_the_list(self):
        (self.folder / "versions.json").write_text("{")
        self.restart()
        self.record()

    @precondition(lambda self: self.text in SOUND)
    @rule(part=st.sampled_from(["minor", "major"]))
    def bump(self, part):
        made = versions.bump(self.app, "deploy", part)
        self.notice()
        assert made.version == self.keep(self.text, part)

    @rule(choice=st.integers(0, 20))
    def roll_back_to(self, choice):
        number = list(self.kept)[choice % len(self.kept)]
        done = versions.rollback(self.app, "deploy", name_of(number))
        self.notice()
        self.restore(number, done)

    @rule()
    def roll_back(self):
        self.notice()
        others = [number for number, text in self.kept.items() if text != self.text]
        if others:
            self.restore(others[-1], versions.rollback(self.app, "deploy"))
        else:
            with pytest.raises(NotFoundError, match="no earlier text"):
                versions.rollback(self.app, "deploy")

    def restore(self, number, done):
        assert done.restored.version == name_of(number)
        if self.kept[number] == self.text:
            assert done.made is None
            return
        if self.text and self.text != self.latest:
            self.keep(self.text)
        if self.text:
            assert self.snapshot(done.replaced.version) == self.text
        self.text = self.kept[number]
        assert (done.made.version, done.made.source) == (self.keep(self.text), "rollback")

    def snapshot(self, name):
        return (self.folder / f"snapshots/v{name}.md").read_bytes()

    @invariant()
    def the_files_are_as_the_model_says(self):
        history = self.app.store.all()[0].history()
        stored = {each.version: self.snapshot(each.version) for each in history.versions}

        assert list(stored.items()) == [(name_of(n), text) for n, text in self.kept.items()]
        assert history.current_version == name_of(max(self.kept))
        assert (self.path.read_bytes() if self.path.exists() else None) == self.text


def name_of(number):
    return ".".join(map(str, number))


TestVersions = Versions.TestCase
TestVersions.settings = settings(max_examples=25, stateful_step_count=20)
