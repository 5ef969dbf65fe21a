"""The routers that are compared, each in an environment and a process of its own."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
import venv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.common import CACHE, REPOSITORY
from sea.models.onnx import DEFAULT_MODEL, MAX_TOKENS, model_folder

ENVIRONMENTS = CACHE / "peers"
MODEL_FILES = "onnx/model_quantized.onnx", "tokenizer.json"
FASTEMBED = "fastembed==0.10.0", "onnxruntime==1.32.0"


@dataclass(frozen=True)
class Contender:
    name: str
    adapter: str
    requirements: tuple[str, ...] = ()  # with none, it runs in this environment
    arguments: tuple[str, ...] = ()

    @property
    def programs(self) -> Path:
        own = Path(sys.executable).parent
        return ENVIRONMENTS / self.name / "bin" if self.requirements else own


SEA = Contender("SEA", "sea")
COSINE = Contender("the cosine rule", "sea", arguments=("cosine",))
BARE = Contender("the bare embedding", "sea", arguments=("bare",))
SEMANTIC_ROUTER = Contender(
    "semantic-router", "semantic_router", ("semantic-router==1.1.1", *FASTEMBED)
)
SKILL_SEARCH = Contender(
    "skill-search-mcp",
    "skill_search",
    # It does not start on mcp 2, which its own requirements admit.
    ("skill-search-mcp==0.1.0", "mcp==1.30.0", "qdrant-client==1.21.0", *FASTEMBED),
)
LOCKKEEPER = Contender("lockkeeper", "lockkeeper", ("lockkeeper==1.4.0",))
PEERS = SEMANTIC_ROUTER, SKILL_SEARCH, LOCKKEEPER


class Running:
    """The other end of adapters/worker.py."""

    def __init__(self, process: subprocess.Popen[str], log: Path) -> None:
        self._process, self._log = process, log

    def index(self) -> float:
        """Return the seconds until it has answered a first message."""
        return self._ask("index")

    def choose(self, messages: Sequence[str]) -> list[list[list[str]]]:
        return self._ask("choose", messages)

    def time(self, messages: Sequence[str]) -> list[list[float]]:
        """Return the seconds that each decision took, by the clock and of the processor."""
        return self._ask("time", messages)

    def peak_mb(self) -> float:
        return self._ask("peak")

    def _ask(self, *request: object) -> Any:
        assert self._process.stdout
        print(json.dumps(request), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            sys.exit(f"{self._log.stem} has stopped:\n{self._log.read_text()[-3000:]}")
        return json.loads(line)


def install(peers: Sequence[Contender] = PEERS) -> None:
    """The only step that uses the network. What it makes is kept for the next run."""
    for peer in peers:
        folder = peer.programs.parent
        receipt, wanted = folder / "requirements.txt", "\n".join(peer.requirements)
        if not receipt.exists() or receipt.read_text() != wanted:
            print(f"Installing {peer.name} in {folder}", file=sys.stderr)
            venv.create(folder, clear=True, symlinks=True, with_pip=True)
            command = [peer.programs / "pip", "install", "-qq", *peer.requirements]
            subprocess.run(command, check=True)
            receipt.write_text(wanted)
    _lend_model()


def environment(contender: Contender, folder: Path) -> dict[str, str]:
    """None of the caller's variables, nor its PATH: lockkeeper runs any agent that it finds."""
    return {
        "HOME": str(folder / "user"),
        "TMPDIR": str(folder),
        "SEA_HOME": str(folder / "home"),
        "PATH": str(contender.programs),
        "LANG": "C.UTF-8",
        "HF_HUB_CACHE": str(ENVIRONMENTS / "models"),
        "FASTEMBED_CACHE_PATH": str(ENVIRONMENTS / "models"),
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "ORT_DISABLE_TELEMETRY": "1",
        "DO_NOT_TRACK": "1",
    }


@contextmanager
def running(contender: Contender, folder: Path) -> Iterator[Running]:
    """Start it in a `scratch` folder."""
    log = folder / f"{contender.name}.log"
    adapter = f"benchmarks.peers.adapters.{contender.adapter}"
    (folder / "project").mkdir(exist_ok=True)
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [contender.programs / "python", "-m", adapter, *contender.arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            cwd=folder / "project",
            env=environment(contender, folder) | {"PYTHONPATH": str(REPOSITORY)},
            text=True,
        ) as process,
    ):
        yield Running(process, log)


def _lend_model() -> None:
    """Put SEA's model where fastembed looks, with the limit of tokens that both use it at."""
    source = model_folder(DEFAULT_MODEL, MODEL_FILES, download=True)
    repository = ENVIRONMENTS / "models" / source.parent.parent.name
    snapshot = repository / "snapshots" / source.name
    (snapshot / "onnx").mkdir(parents=True, exist_ok=True)
    (repository / "refs").mkdir(exist_ok=True)
    (repository / "refs/main").write_text(source.name)
    for file in MODEL_FILES:
        shutil.copyfile(source / file, snapshot / file)
    (snapshot / "tokenizer_config.json").write_text(json.dumps({"model_max_length": MAX_TOKENS}))
