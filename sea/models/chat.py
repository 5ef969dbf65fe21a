"""Asking a chat model for one JSON object, and finding that object in its reply."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

from sea.config import JudgeSettings
from sea.errors import ConfigError, ModelError
from sea.models.endpoint import Endpoint
from sea.text.encoding import encodable

if TYPE_CHECKING:
    from sea.models.server import Client

NO_CHAT_MODEL = (
    'No chat model is set. In config.toml, under [judge], set backend = "ollama" or "openai", '
    "with the model and, unless it is the usual one, the url."
)


@dataclass(frozen=True, slots=True)
class Question:
    """`instructions` is the system prompt. Text that others wrote goes in `data`, never there."""

    instructions: str
    data: Mapping[str, Any]
    schema: Mapping[str, Any]
    max_tokens: int = 2048  # far more than any answer needs: some models reason at length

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


def object_schema(**properties: Mapping[str, Any]) -> dict[str, Any]:
    """Return the JSON schema of an object with exactly these keys."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    cut_off: bool


class ChatModel:
    """Thread-safe. Reuse one, since it holds the backoff state of its server."""

    def __init__(self, client: Client, timeout_s: float) -> None:
        self._client = client
        self._timeout_s = timeout_s
        self.name = client.endpoint.model

    def ask(
        self,
        question: Question,
        *,
        required: tuple[str, ...] = (),
        retry: bool = True,
        timeout_s: float | None = None,
    ) -> dict[str, Any]:
        """Return the answer's first object that has the *required* keys, or raise ModelError.

        Not every server enforces the schema, so the caller checks the values.
        """
        reply = self._client.call(
            lambda: self._client.chat(question),
            timeout_s=timeout_s or self._timeout_s,
            retry=retry,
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
    from sea.models.server import open_client  # httpx is slow to import

    client = open_client(settings.backend, Endpoint.of(settings, settings.model))
    return ChatModel(client, settings.timeout_s)


_END_OF_THOUGHT = re.compile(r"</think(?:ing)?>", re.IGNORECASE)
_START_OF_THOUGHT = re.compile(r"<think(?:ing)?>", re.IGNORECASE)
_START_OF_OBJECT = re.compile(r'\{\s*"')
_MAX_STARTS = 100  # each start may be read to the end, so trying them all could take n² steps


class AnswerError(ModelError):
    """The server works, but the model's answer cannot be used. The message never quotes it."""

    def __init__(self, model: str, fault: str) -> None:
        super().__init__(
            f'The model "{model}" {fault}. If that happens often, set another as [judge] model.'
        )


def extract_object(text: str, required: Collection[str], *, model: str) -> dict[str, Any]:
    """Return the first JSON object with the *required* keys, in fences, prose or neither.

    Text inside <think> tags is ignored.
    """
    answer = text if _is_json(text) else _after_thoughts(text)
    if not answer.strip():
        thought = bool(text.strip())
        raise AnswerError(model, "thought, and never answered" if thought else "answered nothing")
    for found in _objects(answer):
        if all(key in found for key in required):
            return found
    keys = " and ".join(f'"{key}"' for key in required)
    raise AnswerError(model, f"answered with no JSON object{keys and f' that has {keys}'}")


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _after_thoughts(text: str) -> str:
    # Some models leave out the opening tag, and one that runs out of tokens the closing one.
    return _START_OF_THOUGHT.split(_END_OF_THOUGHT.split(text)[-1])[0]


def _objects(text: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(strict=False)  # models put raw line breaks in strings
    for start in islice(_START_OF_OBJECT.finditer(text), _MAX_STARTS):
        try:
            yield decoder.raw_decode(text, start.start())[0]
        except (ValueError, RecursionError):
            continue
