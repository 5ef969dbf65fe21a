"""Asking a chat model for one JSON object. The judge and enrichment both do so through here."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from sea.config import JudgeSettings
from sea.errors import ConfigError
from sea.models.answers import AnswerError, extract_object
from sea.models.endpoint import Endpoint
from sea.text.encoding import encodable

if TYPE_CHECKING:
    from sea.models.server import Server

NO_CHAT_MODEL = (
    'No chat model is set. In config.toml, under [judge], set backend = "ollama" or "openai", '
    "with the model and, unless it is the usual one, the url."
)


@dataclass(frozen=True, slots=True)
class Question:
    """Only `instructions` speaks to the model. Text that others wrote goes in `data`."""

    instructions: str
    data: Mapping[str, Any]
    schema: Mapping[str, Any]
    max_tokens: int = 2048  # far more than any answer needs: some models cannot stop thinking

    @property
    def text(self) -> str:
        # With "<" escaped, no text can pass for a chat template's marks, such as <|im_end|>.
        written = json.dumps(self.data, ensure_ascii=False, indent=1)
        return encodable(written).replace("<", "\\u003c")

    @property
    def messages(self) -> list[dict[str, str]]:
        return [
            {"role": "system", "content": self.instructions},
            {"role": "user", "content": self.text},
        ]


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    cut_off: bool


class Client(Protocol):
    """One server protocol. Its methods run inside `Server.call`, which explains what they raise."""

    server: Server

    def chat(self, question: Question) -> Reply: ...

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]: ...

    def close(self) -> None: ...


class ChatModel:
    """Thread-safe. It remembers that its server is down, so keep one for as long as you can."""

    def __init__(self, client: Client, timeout_s: float) -> None:
        self._client = client
        self._timeout_s = timeout_s
        self.name = client.server.endpoint.model

    def ask(
        self,
        question: Question,
        *,
        required: tuple[str, ...] = (),
        patient: bool = True,
        timeout_s: float | None = None,
    ) -> dict[str, Any]:
        """Return the answer's first object that has the *required* keys, or raise ModelError.

        Not every server enforces the schema, so the caller checks the values.
        """
        reply = self._client.server.call(
            lambda: self._client.chat(question),
            timeout_s=timeout_s or self._timeout_s,
            patient=patient,
            private=question.text,
        )
        if reply.cut_off:
            raise AnswerError(self.name, "ran out of tokens before it finished its answer")
        return extract_object(reply.text, required, model=self.name)

    def close(self) -> None:
        self._client.close()


def open_chat(settings: JudgeSettings) -> ChatModel:
    """Nothing is sent until the first question."""
    if settings.backend == "off":
        raise ConfigError(NO_CHAT_MODEL)
    client = open_client(settings.backend, Endpoint.of(settings, settings.model))
    return ChatModel(client, settings.timeout_s)


def open_client(backend: str, endpoint: Endpoint) -> Client:
    if backend == "ollama":
        from sea.models.ollama import OllamaClient

        return OllamaClient(endpoint)
    from sea.models.openai import OpenAIClient

    return OpenAIClient(endpoint)
