"""The protocol of OpenAI-compatible servers: MiniMax, llama.cpp, vLLM and most hosted ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import httpx

from sea.models.chat import Question, Reply
from sea.models.endpoint import Endpoint
from sea.models.faults import RefusalError
from sea.models.server import Server


class OpenAIClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self.server = Server(endpoint)
        self._model = endpoint.model
        self._base = httpx.URL(endpoint.url)
        self._client = self.server.open_client(httpx.Client)
        self._refused: frozenset[str] = frozenset()

    def chat(self, question: Question) -> Reply:
        choice = self._complete(question)["choices"][0]
        content = choice["message"].get("content") or ""
        if not isinstance(content, str):  # a list of parts, of which some may be reasoning
            content = "".join(part["text"] for part in content if part["type"] == "text")
        return Reply(content, cut_off=choice.get("finish_reason") == "length")

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        answer = self._post("/embeddings", {"model": self._model, "input": texts})
        rows = sorted(answer["data"], key=lambda row: row.get("index") or 0)
        return [row["embedding"] for row in rows]

    def close(self) -> None:
        self._client.close()

    def _complete(self, question: Question) -> Any:
        """Ask with every option, then without each that the server refuses, and remember those."""
        refused = self._refused
        while True:
            options = {k: v for k, v in _options(question).items() if k not in refused}
            body = {"model": self._model, "messages": question.messages, **options}
            try:
                answer = self._post("/chat/completions", body)
            except RefusalError as error:
                blamed = {name for name in options if name in error.said}
                if not (blamed or error.is_too_long):
                    blamed = options.keys() & {"response_format"}
                if not (error.blames_request and blamed):
                    raise
                refused |= blamed
            else:
                self._refused = refused
                return answer

    def _post(self, path: str, body: dict[str, Any]) -> Any:
        url = self._base.copy_with(path=self._base.path.rstrip("/") + path)
        return self._client.post(url, json=body).json()


def _options(question: Question) -> dict[str, Any]:
    schema = {"name": "answer", "strict": True, "schema": question.schema}
    return {
        "response_format": {"type": "json_schema", "json_schema": schema},
        "temperature": 0,
        "max_tokens": question.max_tokens,
    }
