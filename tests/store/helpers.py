import gzip
import itertools
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from sea.engine import Engine

REPOSITORY = Path(__file__).resolve().parents[2]

DEPLOY = "Release the service to production. Use when the user wants to ship or deploy a build."
SHIP = "ship this build to production"
BREAD = "Bake sourdough bread. Use when the user asks about starters, proofing dough or loaves."
LOAF = "how long should my sourdough loaf proof"

# Forks once for each line read, and kills the child just before its Nth step of writing.
VICTIM = """
import os, signal, sys
import sea.cli.versions, sea.index.library, sea.routing.router, sea.memory.memory
import filelock, onnxruntime
from sea.cli.main import main

def die_at(last):
    steps = iter(range(last))
    def count(event, arguments):
        opened_to_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if opened_to_write or event in ("os.rename", "sqlite3.connect"):
            if not str(arguments[0]).endswith(".lock") and next(steps, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
    sys.addaudithook(count)

for line in sys.stdin:
    if not (child := os.fork()):
        die_at(int(line))
        main(sys.argv[1:], standalone_mode=False)
        sys.stdout.flush()
        os._exit(0)
    print("exit", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def events_in(folder, event_type=None):
    """Read a skill's log as docs/formats.md says to: rotated parts first."""
    paths = sorted(folder.glob("activation-log*.jsonl*"))
    parts = [(gzip.decompress if p.suffix == ".gz" else bytes)(p.read_bytes()) for p in paths]
    events = [json.loads(line) for part in parts for line in part.splitlines()]
    return [each for each in events if event_type in (None, each["event_type"])]


def edit_json(path, /, **fields):
    path.write_text(json.dumps(read_json(path) | fields), encoding="utf-8")


def append(path, text):
    path.write_bytes(path.read_bytes() + text.encode())


def entity_of(sea, name):
    return sea.store.of(sea.scan().find(name))


def activate(entity, times=1):
    for _ in range(times):
        entity.record_activation("a message", score=0.9, was_injected=True)


def version_names(folder):
    return [each["version"] for each in read_json(folder / "versions.json")["versions"]]


def start_python(code, *arguments):
    command = [sys.executable, "-I", "-c", code, *map(str, arguments)]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    )


def git(*commands):
    for command in commands:
        words = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *command.split()]
        subprocess.run(words, check=True, capture_output=True)


def record():
    with Engine() as sea:
        return sea.record()


def killed_at_each_write(home, tmp_path, *command):
    pristine = shutil.copytree(home.root, tmp_path / "pristine", symlinks=True)
    with start_python(VICTIM, *command) as victim:
        for step in itertools.count():
            shutil.rmtree(home.root)
            shutil.copytree(pristine, home.root, symlinks=True)
            print(step, file=victim.stdin, flush=True)
            code = next(int(line[5:]) for line in victim.stdout if line.startswith("exit "))
            if code != -signal.SIGKILL:
                break
            yield step
    assert code == 0
    assert step > 3
