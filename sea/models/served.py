"""Vectors from a model server."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sea.errors import ConfigError, ModelError
from sea.models.chat import Client, open_client
from sea.models.embedder import Vector
from sea.models.endpoint import Endpoint
from sea.models.faults import RefusalError
from sea.text.encoding import encodable

TIMEOUT_S = 60.0  # the server may have to load the model first
_MAX_CHARACTERS = 4096
_SHORTEST_HALF = 64
_BATCH_TEXTS = 16  # a message may have to wait behind one batch
_BATCHED_BYTES = 500


class ServedModel:
    def __init__(self, backend: str, endpoint: Endpoint) -> None:
        self._backend = backend
        self._endpoint = endpoint

    def embed_many(self, texts: Sequence[str]) -> list[Vector]:
        """Long texts go singly, because one that is too long fails its whole batch."""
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
        rows = client.server.call(
            lambda: np.array(client.embed(texts), dtype=np.float64),
            timeout_s=TIMEOUT_S,
            patient=True,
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
