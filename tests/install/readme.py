"""The README's commands and output, and a shell to type them into."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

_TEXT = (Path(__file__).resolve().parents[2] / "README.md").read_text(encoding="utf-8")
_SCORE = re.compile(r"\d\.\d\d")


def _blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", _TEXT, re.DOTALL | re.MULTILINE)


FIRST_SCREEN, (INSTALL,), *_rest = (block.splitlines() for block in _blocks("sh"))
TOUR = [line for block in _rest for line in block]
(FIRST_OUTPUT,) = _blocks("text")
(PROGRAM,) = _blocks("python")


def assert_is_first_output(printed):
    """A score differs in its last digit from one processor to another."""
    assert _SCORE.sub("", printed) == _SCORE.sub("", FIRST_OUTPUT)
    got, shown = ([float(n) for n in _SCORE.findall(each)] for each in (printed, FIRST_OUTPUT))
    assert got == pytest.approx(shown, abs=0.025)


def type_in(line, *, stdin="", cwd=None):
    command = ["bash", "-o", "pipefail", "-c", line]
    done = subprocess.run(
        command, input=stdin, cwd=cwd, capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, f"$ {line}\n{done.stdout}{done.stderr}"
    assert "Traceback" not in done.stderr
    return done.stdout


@contextmanager
def until_ctrl_c(line):
    """Give the first line that the command prints."""
    with subprocess.Popen(
        ["bash", "-c", line], stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            os.killpg(process.pid, signal.SIGTERM)
    assert process.returncode == 0
