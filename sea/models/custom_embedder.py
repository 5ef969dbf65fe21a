"""Any embedding model but the built-in one: identifying it, scaling it, and calling its server."""

from __future__ import annotations

import hashlib
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from msgspec import Struct

from sea.errors import ConfigError, ModelError, StorageError
from sea.models.bundle import default_bundle
from sea.models.deadline import in_background, seconds_left
from sea.models.embedder import Vector
from sea.models.endpoint import Endpoint, RefusalError
from sea.models.scale import FINGERPRINT_TEXT, EmbedMany, Scale, fit_scale
from sea.text.encoding import encodable
from sea.text.files import locked, write_atomically
from sea.text.records import from_json, to_json

if TYPE_CHECKING:
    from sea.models.server import Client

T = TypeVar("T")

RECHECK_S = 10.0
_SAME_MODEL_COSINE = 0.995  # other hardware moves a vector a little
_REMEMBERED_MODELS = 8


class _MeasuredModel(Struct, dict=True):
    name: str
    fingerprint: list[float]
    scale: Scale

    @cached_property
    def current_scale(self) -> Scale:
        """`native` depends on the current bundle, so the stored value is not used."""
        fingerprint = np.array(self.fingerprint, np.float32)
        return replace(self.scale, native=default_bundle().is_encoder(fingerprint))

    def matches(self, fingerprint: Vector) -> bool:
        return len(self.fingerprint) == len(fingerprint) and bool(
            fingerprint @ np.array(self.fingerprint) >= _SAME_MODEL_COSINE
        )


class MeasuredEmbedder:
    """Wraps a model, identifies it by its vector for a fixed text, and measures its `Scale`.

    The name in the settings is not enough: llama.cpp accepts any name, and `ollama pull` replaces
    a model under the same one.
    """

    def __init__(self, label: str, embed: EmbedMany, folder: Path | None) -> None:
        self._label = label
        self._source = embed
        digest = hashlib.sha256(label.encode(errors="replace")).hexdigest()[:16]
        self._path = folder and folder / f"{digest}.json"
        self._checking = threading.Lock()
        self._checked_until = 0.0
        self._overdue: Future[Any] | None = None
        self._name: str | None = None  # never changes once it has been returned
        self._model: _MeasuredModel | None = None

    @property
    def name(self) -> str:
        """If the server is down, this is the name of the model that it last served."""
        if self._name is None:
            with suppress(ModelError):
                self._within_deadline(self._check)
            last = self._model = self._model or next(iter(self._load_models()), None)
            self._name = self._name or (last.name if last else self._label)
        return self._name

    @property
    def scale(self) -> Scale:
        # A model that has never answered has no cosines to map.
        return self._model.current_scale if self.name and self._model else Scale()

    def embed(self, text: str) -> Vector:
        return self.embed_many([text])[0]

    def embed_many(self, texts: Sequence[str]) -> list[Vector]:
        return self._within_deadline(lambda: self._embed(texts))

    def _embed(self, texts: Sequence[str]) -> list[Vector]:
        try:
            width = len(self._check().fingerprint)
            vectors = self._source(texts)
            if any(len(vector) != width for vector in vectors):
                raise self._replaced_error()
        except ModelError:
            self._checked_until = 0  # a server that comes back may bring another model
            raise
        return vectors

    def _within_deadline(self, work: Callable[[], T]) -> T:
        left_s = seconds_left()
        if left_s is None:
            return work()
        # A late call is left to finish, since Ollama stops loading a model that nobody waits for.
        if self._overdue is None or self._overdue.done():
            call = in_background(work)
            with suppress(TimeoutError):
                return call.result(left_s)
            self._overdue = call
        raise ModelError(f"{self._label} did not answer in time. Check its server.")

    def _check(self) -> _MeasuredModel:
        with self._checking:
            if self._model is None or time.monotonic() >= self._checked_until:
                fingerprint = self._source([FINGERPRINT_TEXT])[0]
                if not (self._model and self._model.matches(fingerprint)):
                    model = self._recognise(fingerprint)
                    if self._name not in (None, model.name):
                        raise self._replaced_error()
                    self._model, self._name = model, model.name
                self._checked_until = time.monotonic() + RECHECK_S
            return self._model

    def _recognise(self, fingerprint: Vector) -> _MeasuredModel:
        known = self._load_models()
        model = next((each for each in known if each.matches(fingerprint)), None)
        if model is None:
            mark = hashlib.sha256(fingerprint.tobytes()).hexdigest()[:8]
            name = f"{self._label}#{mark}" if known or self._model else self._label
            scale = fit_scale(self._source, self._label)
            model = _MeasuredModel(name=name, fingerprint=fingerprint.tolist(), scale=scale)
        if model.name not in [each.name for each in known[:1]]:
            self._save_model(model)
        return model

    def _load_models(self) -> list[_MeasuredModel]:
        """Return the models that have answered to this label, the latest first."""
        try:
            return from_json(self._path.read_bytes(), list[_MeasuredModel]) if self._path else []
        except (OSError, ValueError):
            return []

    def _save_model(self, model: _MeasuredModel) -> None:
        if self._path:
            with suppress(StorageError), locked(self._path.with_suffix(".lock")):
                models = [model, *(each for each in self._load_models() if each.name != model.name)]
                write_atomically(self._path, to_json(models[:_REMEMBERED_MODELS]).encode())

    def _replaced_error(self) -> ModelError:
        return ModelError(
            f"{self._label} is no longer the model that made the stored vectors. "
            "Run `sea index`, then `sea daemon stop`, to start again with the new one."
        )


TIMEOUT_S = 60.0  # the server may have to load the model first
_MAX_CHARACTERS = 4096
_SHORTEST_HALF = 64
_BATCH_TEXTS = 16  # a message may have to wait behind one batch
_BATCHED_BYTES = 500


class ServedModel:
    """Gets vectors from a model server."""

    def __init__(self, backend: str, endpoint: Endpoint) -> None:
        self._backend = backend
        self._endpoint = endpoint

    def embed_many(self, texts: Sequence[str]) -> list[Vector]:
        """Batch only the short texts, because one that is too long fails its whole batch."""
        sent = [encodable(text.strip()[:_MAX_CHARACTERS]) or "." for text in texts]  # never empty
        distinct = list(dict.fromkeys(sent))
        short = [text for text in distinct if len(text.encode()) <= _BATCHED_BYTES]
        batches = [short[at : at + _BATCH_TEXTS] for at in range(0, len(short), _BATCH_TEXTS)]
        batches += [[text] for text in distinct if len(text.encode()) > _BATCHED_BYTES]
        vectors: dict[str, Vector] = {}
        for batch in batches:
            vectors.update(zip(batch, self._embed_what_fits(batch), strict=True))
        return [vectors[text] for text in sent]

    @cached_property
    def _client(self) -> Client:
        from sea.models.server import open_client  # httpx is slow to import

        try:
            return open_client(self._backend, self._endpoint)
        except ConfigError as error:  # routing can go on without vectors
            raise ModelError(str(error)) from None

    def _embed_what_fits(self, texts: list[str]) -> list[Vector]:
        try:
            return self._ask(texts)
        except RefusalError as error:
            if len(texts) > 1 and error.blames_request:
                return [vector for text in texts for vector in self._embed_what_fits([text])]
            # llama.cpp never truncates, and Ollama often fails to.
            if error.is_too_long and len(texts[0]) >= _SHORTEST_HALF:
                return self._embed_what_fits([texts[0][: len(texts[0]) // 2]])
            raise

    def _ask(self, texts: list[str]) -> list[Vector]:
        client = self._client
        rows = client.call(
            lambda: np.array(client.embed(texts), dtype=np.float64),
            timeout_s=TIMEOUT_S,
            retry=True,
            private=" ".join(texts),
        )
        if rows.ndim == 2 and len(rows) == len(texts):
            lengths = np.linalg.norm(rows, axis=1, keepdims=True)
            if lengths.all() and np.isfinite(lengths).all():
                return list((rows / lengths).astype(np.float32))
        raise ModelError(
            f"{self._endpoint.address} did not send one finite vector for each text. "
            "Check that [embedding] model names an embedding model, and that the server pools."
        )
