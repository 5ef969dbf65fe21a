"""The built-in embedder: a sentence model in 8 bits, run in this process."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from sea.errors import ModelError
from sea.models.embedder import Vector
from sea.models.hub import how_to_replace, model_folder
from sea.models.scale import BUILT_IN_SCALE
from sea.text.encoding import encodable

if TYPE_CHECKING:
    from onnxruntime import InferenceSession
    from tokenizers import CompiledTokenizer

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # the length that the model's makers use it at
_MAX_CHARACTERS = 16 * MAX_TOKENS  # more would only be tokenised and thrown away
_WEIGHTS, _TOKENIZER = "onnx/model_quantized.onnx", "tokenizer.json"
_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


@dataclass(frozen=True, slots=True)
class _Loaded:
    tokenizer: CompiledTokenizer
    session: InferenceSession
    inputs: tuple[str, ...]


class OnnxEmbedder:
    """Embeds one text a call on the calling thread, so background work never queues a message.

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
