"""The `Embedder` protocol, and opening the configured one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeAlias

from sea.config import EmbeddingSettings
from sea.errors import ConfigError
from sea.store.home import Home

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from sea.models.scale import EmbedMany, Scale

Vector: TypeAlias = "NDArray[np.float32]"
Matrix: TypeAlias = "NDArray[np.float32]"

DEFAULT_OLLAMA_MODEL = "all-minilm"


class Embedder(Protocol):
    @property
    def name(self) -> str:
        """What vectors are stored under. One name must always give the same vectors."""

    @property
    def scale(self) -> Scale:
        """Maps its cosines to the built-in model's, which every weight and threshold assumes."""

    def embed(self, text: str) -> Vector:
        """Return a unit vector for as much of *text* as the model reads, or raise ModelError."""


def embed_all(embedder: Embedder, texts: Sequence[str]) -> list[Vector]:
    """Embed *texts* together where the embedder can, which saves calls to a server."""
    together = getattr(embedder, "embed_many", None)
    return list(together(texts) if together and texts else map(embedder.embed, texts))


def open_embedder(
    settings: EmbeddingSettings, *, download: bool, home: Home | None = None
) -> Embedder | None:
    """Return the configured embedder, or None if it is off.

    Raise ModelError if its files are not there. A server is not asked yet, as it may come up later.
    """
    if settings.backend == "off":
        return None
    if settings.backend == "onnx":
        from sea.models.onnx import DEFAULT_MODEL, OnnxEmbedder

        model = settings.model or DEFAULT_MODEL
        local = OnnxEmbedder(model, download=download)
        if model == DEFAULT_MODEL:
            return local
        embed: EmbedMany = partial(embed_all, local)
    else:
        from sea.models.custom_embedder import ServedModel
        from sea.models.endpoint import Endpoint

        model = _served_model(settings)
        embed = ServedModel(settings.backend, Endpoint.of(settings, model)).embed_many
    from sea.models.custom_embedder import MeasuredEmbedder

    folder = home.cache / "embedders" if home else None
    return MeasuredEmbedder(f"{settings.backend}:{model}", embed, folder)


def _served_model(settings: EmbeddingSettings) -> str:
    if settings.backend == "openai" and not (settings.url and settings.model):
        raise ConfigError(
            '[embedding] backend is "openai" in config.toml, which has no usual server or model. '
            "Set url and model there too."
        )
    return settings.model or DEFAULT_OLLAMA_MODEL
