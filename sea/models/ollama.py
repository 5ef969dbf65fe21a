"""Ollama's own protocol."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import httpx
import ollama

from sea.models.chat import Question, Reply
from sea.models.endpoint import Endpoint
from sea.models.server import Server
from sea.text.encoding import estimate_tokens

# By default Ollama unloads a model after five minutes, and the next message pays for loading it.
_KEEP_CHAT_MODEL = "30m"
_KEEP_EMBEDDING_MODEL = "4h"
_USUAL_CONTEXT_TOKENS = 4096


class OllamaClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self.server = Server(endpoint)
        self._model = endpoint.model
        url = httpx.URL(endpoint.url)
        # The package keeps only an address's host and path, and a proxy may want its password.
        auth = (url.username, url.password) if url.userinfo else None
        self._client = self.server.open_client(partial(ollama.Client, endpoint.url, auth=auth))
        self._must_think = False

    def chat(self, question: Question) -> Reply:
        """Told not to think, gpt-oss answers nothing at all, so such a model is left to think."""
        may_think = self._must_think
        reply = self._chat(question, may_think=may_think)
        if not (may_think or reply.text.strip() or reply.cut_off):
            reply = self._chat(question, may_think=True)
            self._must_think = bool(reply.text.strip())
        return reply

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        response = self._client.embed(
            self._model, texts, truncate=True, keep_alive=_KEEP_EMBEDDING_MODEL
        )
        return response.embeddings

    def close(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]

    def _chat(self, question: Question, *, may_think: bool) -> Reply:
        response = self._client.chat(
            self._model,
            question.messages,
            think=None if may_think else False,  # True is an error for a model that cannot
            format=dict(question.schema),
            options=_options(question),
            keep_alive=_KEEP_CHAT_MODEL,
        )
        return Reply(response.message.content or "", cut_off=response.done_reason == "length")


def _options(question: Question) -> dict[str, Any]:
    options = {"temperature": 0, "num_predict": question.max_tokens}
    # Ollama shortens a prompt that does not fit without a word, but reloads the model whenever
    # the size changes. So one is asked for only when needed, and in few steps.
    needed = estimate_tokens(question.instructions + question.text) * 3 // 2
    if needed > _USUAL_CONTEXT_TOKENS:
        options["num_ctx"] = 1 << (needed + question.max_tokens).bit_length()
    return options
