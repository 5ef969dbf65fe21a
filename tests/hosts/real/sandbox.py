"""A network namespace that holds nothing but the mock model, and programs run inside it."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

MOCK = Path(__file__).with_name("mock_model.py")
SYSTEM_PATH = ["/usr/bin", "/bin", "/usr/sbin", "/sbin"]


class Sandbox:
    def __init__(self, folder, user_home, project, path):
        folder.mkdir(parents=True)
        self.folder, self.user_home, self.project = folder, user_home, project
        self.environment = {
            "HOME": str(user_home),
            "PATH": os.pathsep.join(map(str, [*path, *SYSTEM_PATH])),
            "TMPDIR": str(folder),
            "HF_HOME": os.environ["HF_HOME"],
        }
        self.reply_with("ok")
        as_root = os.geteuid() == 0
        script = 'ip link set lo up && exec "$@"'
        unshare = ["unshare", "-n" if as_root else "-rn", "sh", "-c", script, "sh"]
        mock = subprocess.Popen(
            [*unshare, sys.executable, "-I", MOCK, folder],
            env=self.environment,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self._started = [mock]
        if not (port := mock.stdout.readline().strip()):
            self.close()
            pytest.fail("The host tests need Linux, `unshare`, `ip` and leave to make a namespace.")
        self.url = f"http://127.0.0.1:{int(port)}"
        user = [] if as_root else ["-U", "--preserve-credentials"]
        self._enter = ["nsenter", "-t", str(mock.pid), "-n", *user]

    def start(self, *command, **streams):
        process = subprocess.Popen(
            [*self._enter, *map(str, command)],
            cwd=self.project,
            env=self.environment,
            encoding="utf-8",
            start_new_session=True,
            **({"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE} | streams),
        )
        self._started.append(process)
        return process

    def run(self, *command):
        """Return all that the program printed."""
        process = self.start(*command, stderr=subprocess.STDOUT)
        output, _ = process.communicate(timeout=300)
        assert process.returncode == 0, output
        return output

    def call_tool_next(self, name, arguments, unless=None):
        """Have the model make this call, after any that it has been given already."""
        with (self.folder / "calls.jsonl").open("a") as file:
            print(json.dumps({"name": name, "arguments": arguments, "unless": unless}), file=file)

    def reply_with(self, text):
        (self.folder / "reply.txt").write_text(text, encoding="utf-8")

    def take_requests(self):
        """Return the requests that the model has had since the last call."""
        path = self.folder / "requests.jsonl"
        lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return [json.loads(line) for line in lines]

    def close(self):
        for process in reversed(self._started):
            with process, suppress(ProcessLookupError):
                if process.poll() is None:
                    os.killpg(process.pid, signal.SIGKILL)
