"""The built-in embedder, an 8-bit sentence model run in this process, and fetching its files."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sea.errors import ModelError
from sea.models.embedder import Vector
from sea.models.scale import BUILT_IN_SCALE
from sea.text.encoding import encodable

if TYPE_CHECKING:
    from onnxruntime import InferenceSession
    from tokenizers import CompiledTokenizer

log = logging.getLogger(__name__)

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
# The gate is fitted to these weights, and vectors are stored under the model's name alone.
PINNED_REVISIONS = {DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9"}
MAX_TOKENS = 256  # the length that the model's makers use it at
_MAX_CHARACTERS = 16 * MAX_TOKENS  # more would only be tokenised and thrown away
_WEIGHTS, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
_REACH_TIMEOUT_S = 4.0


@dataclass(frozen=True, slots=True)
class _Loaded:
    tokenizer: CompiledTokenizer
    session: InferenceSession
    inputs: tuple[str, ...]


class OnnxEmbedder:
    """Embeds one text a call on the calling thread, so no message waits behind background work.

    Batches would be no faster, and 8-bit scaling would make a vector depend on its neighbours.
    """

    scale = BUILT_IN_SCALE  # `open_embedder` measures any other model

    def __init__(self, model: str = DEFAULT_MODEL, *, download: bool = False) -> None:
        if not find_spec("onnxruntime"):
            raise ModelError(
                "The built-in model needs onnxruntime, which is not installed. It has no build "
                "for Python 3.14 on an Intel Mac: install SEA with Python 3.13 there, or name a "
                "model server under [embedding] in config.toml."
            )
        self.name = model
        self._folder = model_folder(model, (_WEIGHTS, _TOKENIZER), download=download)
        self._loading = threading.Lock()
        self._loaded: _Loaded | None = None

    def embed(self, text: str) -> Vector:
        model = self._loaded or self._load_once()
        tokens = model.tokenizer.encode(encodable(text[:_MAX_CHARACTERS]))
        ids = np.array([tokens.ids], dtype=np.int64)
        known = dict(zip(_INPUTS, (ids, np.ones_like(ids), np.zeros_like(ids)), strict=True))
        states = model.session.run(None, {name: known[name] for name in model.inputs})[0]
        pooled: Vector = states[0].sum(axis=0)
        pooled /= np.sqrt(pooled @ pooled)
        return pooled

    def _load_once(self) -> _Loaded:
        with self._loading:
            self._loaded = self._loaded or _load(self.name, self._folder)
            return self._loaded


def _load(model: str, folder: Path) -> _Loaded:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the runtime is imported
    try:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(folder / _TOKENIZER)
        tokenizer.padding, tokenizer.truncation = None, Truncation(MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        session = onnxruntime.InferenceSession(
            folder / _WEIGHTS, options, providers=["CPUExecutionProvider"]
        )
        compiled = tokenizer.compile()
    except Exception as error:  # neither library has a common base for its errors
        raise ModelError(
            f"The model in {folder} does not load: {error}. {how_to_replace(model)}"
        ) from error
    inputs = tuple(each.name for each in session.get_inputs())
    if not set(inputs) <= set(_INPUTS) or len(session.get_outputs()[0].shape) != 3:
        raise ModelError(
            f"The model in {folder} does not turn tokens into one vector each. "
            f"Set [embedding] model to a sentence model such as {DEFAULT_MODEL}."
        )
    return _Loaded(compiled, session, inputs)


def model_folder(model: str, files: Sequence[str], *, download: bool) -> Path:
    """Return the folder that holds *files* of *model*, which is a hub name or itself a folder."""
    own = _own_folder(model)
    for folder in [own] if own else _cached_snapshots(model):
        if all((folder / file).is_file() for file in files):
            return folder
    if own:
        raise ModelError(f"The model folder {own} must hold {' and '.join(files)}.")
    if not download:
        raise ModelError(f"The model {model} has not been fetched yet. Run `sea index`.")
    return _fetch(model, files)


def how_to_replace(model: str) -> str:
    """Say what to do about damaged files. A snapshot holds only links, so deleting it is no use."""
    if _own_folder(model):
        return "Replace its files, or correct [embedding] model."
    return f"Delete {_repository(model)} and run `sea index`."


def _own_folder(model: str) -> Path | None:
    path = Path(os.path.expanduser(model))  # noqa: PTH111 - Path raises on an unknown user
    return path if path.is_absolute() else None


def _repository(model: str) -> Path:
    # The hub's documented cache layout is read here because importing its client takes longer
    # than loading the model.
    variable = os.environ.get
    hub_home = variable("HF_HOME") or f"{variable('XDG_CACHE_HOME') or '~/.cache'}/huggingface"
    cache = variable("HF_HUB_CACHE") or variable("HUGGINGFACE_HUB_CACHE") or f"{hub_home}/hub"
    return Path(os.path.expandvars(cache)).expanduser() / f"models--{model.replace('/', '--')}"


def _cached_snapshots(model: str) -> list[Path]:
    """Return every cached revision, `main` first: fetching one file of a newer one moves `main`."""
    repository = _repository(model)
    if revision := PINNED_REVISIONS.get(model):
        return [repository / "snapshots" / revision]
    try:
        main = (repository / "refs/main").read_text().strip()
        return sorted((repository / "snapshots").iterdir(), key=lambda at: (at.name != main, at))
    except (OSError, ValueError):
        return []


def _fetch(model: str, files: Sequence[str]) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    revision, cache = PINNED_REVISIONS.get(model), _repository(model).parent
    try:
        _reach_hub(model, files[0], revision)
        log.info("Fetching %s. This happens once.", model)
        for file in files:
            path = hf_hub_download(model, file, revision=revision, cache_dir=cache, token=False)
            snapshot = Path(path).parents[file.count("/")]
            revision = snapshot.name  # the other files have to be of the same one
    except Exception as error:  # the client passes on whatever its HTTP stack raises
        cause = _cause(error, files, cache)
        raise ModelError(f"The model {model} could not be fetched: {cause}") from error
    return snapshot


def _reach_hub(model: str, file: str, revision: str | None) -> None:
    """Fail at once with no network, where a download would try again for half a minute."""
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_url
    from huggingface_hub.errors import HfHubHTTPError

    url = hf_hub_url(model, file, revision=revision)
    is_set = constants.HF_HUB_ETAG_TIMEOUT != constants.DEFAULT_ETAG_TIMEOUT  # for a slow mirror
    timeout_s = constants.HF_HUB_ETAG_TIMEOUT if is_set else _REACH_TIMEOUT_S
    with suppress(HfHubHTTPError):  # the hub answered, so the download may still succeed
        get_hf_file_metadata(url, token=False, timeout=timeout_s)


def _cause(error: Exception, files: Sequence[str], cache: Path) -> str:
    from huggingface_hub import errors

    or_stop = 'or set backend = "off" under [embedding] to stop trying.'
    match error:
        case errors.OfflineModeIsEnabled():
            return f"HF_HUB_OFFLINE forbids it. Run `sea index` once without that, {or_stop}"
        case errors.HFValidationError():
            return "that is no name on the hub. For a folder, give its absolute path."
        case errors.RepositoryNotFoundError() | errors.RemoteEntryNotFoundError():
            return (
                f"the hub has no public model of that name with {' and '.join(files)}. "
                "Correct [embedding] model."
            )
        case OSError(filename=str(), strerror=str(reason)):
            return f"{cache} cannot be written ({reason}). Mend that, or set HF_HOME elsewhere."
        case _:
            return (
                f"the hub is out of reach ({type(error).__name__}). "
                f"Check the network and any proxy, and run `sea index`, {or_stop}"
            )
