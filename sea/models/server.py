"""Clients for Ollama and OpenAI-compatible servers, with deadlines, retries and backoff."""

from __future__ import annotations

import math
import os
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, TypeVar

import httpx

from sea.errors import ConfigError
from sea.models.chat import Question, Reply
from sea.models.endpoint import (
    BackoffError,
    Endpoint,
    RefusalError,
    ServerError,
    ServerTimeoutError,
    error_in_body,
)
from sea.text.encoding import estimate_tokens

T = TypeVar("T")

RETRY_PAUSES_S = (0.25, 1.0)
FIRST_BACKOFF_S = 5.0
LONGEST_BACKOFF_S = 300.0
LONGEST_RETRY_AFTER_S = 3600.0
MAX_ANSWER_BYTES = 4_000_000
_CLIENT_VARIABLES = ("_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")  # that httpx reads

_deadline: ContextVar[float] = ContextVar("deadline")


class Client(ABC):
    """Timeouts, retries and backoff for both protocols. Thread-safe.

    Run `chat` and `embed` inside `call`, which sets their deadline and words their errors.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._lock = threading.Lock()
        self._backoff_until = 0.0
        self._backoff_s = 0.0
        self._last_failure = ""

    @abstractmethod
    def chat(self, question: Question) -> Reply: ...

    @abstractmethod
    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]: ...

    @abstractmethod
    def close(self) -> None: ...

    def _connect(self, make: Callable[..., T]) -> T:
        """Call *make* with the options of an httpx client."""
        try:
            return make(
                # A redirect or a proxy would carry messages to a place that the user never named.
                follow_redirects=False,
                trust_env=not self.endpoint.is_local,
                # Loading certificates takes tens of milliseconds, and plain HTTP needs none.
                verify=self.endpoint.url.startswith("https:") and httpx.create_ssl_context(),
                event_hooks={"request": [self._prepare], "response": [self._check]},
            )
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            # The cause is dropped: a proxy's address may hold a password.
            names = [name for name in os.environ if name.upper().endswith(_CLIENT_VARIABLES)]
            advice = " A SOCKS proxy needs the package socksio." * isinstance(error, ImportError)
            raise ConfigError(
                f"{self.endpoint.address} cannot be asked with these variables as they are: "
                f"{', '.join(sorted(names))}. Correct or unset them.{advice}"
            ) from None

    def call(self, send: Callable[[], T], *, timeout_s: float, retry: bool, private: str) -> T:
        """Run *send*. With *retry*, try again after a transient error, within the timeout.

        *private* is the text being sent, which is kept out of errors.
        """
        self._refuse_during_backoff()
        deadline = time.monotonic() + timeout_s
        pauses = iter(RETRY_PAUSES_S if retry else ())
        _deadline.set(deadline)
        while True:
            try:
                answer = self._attempt(send, timeout_s, private)
            except ServerError as error:
                pause_s = _pause_s(error, next(pauses, None))
                if pause_s is None or time.monotonic() + pause_s >= deadline:
                    self._back_off(error)
                    raise
                time.sleep(pause_s)
            else:
                self._backoff_s = 0.0
                return answer

    def _attempt(self, send: Callable[[], T], timeout_s: float, private: str) -> T:
        address, section = self.endpoint.address, self.endpoint.section
        try:
            return send()
        except RefusalError as error:
            error.explain(self.endpoint, private)
            raise
        except httpx.TimeoutException:
            more = ", or raise [judge] timeout_s" if section == "judge" else ""
            raise ServerTimeoutError(
                f"{address} did not answer within {timeout_s:g} s. Check the server{more}."
            ) from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            # The ollama package replaces the cause with advice to download Ollama.
            cause = "no connection" if type(error) is ConnectionError else error
            raise ServerError(
                f"Cannot reach {address} ({cause}). Start the server, or correct [{section}] url."
            ) from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # The cause is dropped: it would quote the answer, and that may quote the message.
            raise ServerError(
                f"What {address} sent is not a model's answer. Check [{section}] url and backend."
            ) from None

    def _refuse_during_backoff(self) -> None:
        with self._lock:
            if time.monotonic() < self._backoff_until:
                raise BackoffError(self._last_failure)

    def _back_off(self, error: ServerError) -> None:
        refusal = error if isinstance(error, RefusalError) else None
        if refusal and refusal.blames_request:
            return
        with self._lock:
            now = time.monotonic()
            if now >= self._backoff_until:  # calls that fail side by side count as one failure
                self._backoff_s = min(max(self._backoff_s * 2, FIRST_BACKOFF_S), LONGEST_BACKOFF_S)
            asked_s = refusal.retry_after_s if refusal else None
            backoff_s = self._backoff_s if asked_s is None else min(asked_s, LONGEST_RETRY_AFTER_S)
            self._backoff_until = max(self._backoff_until, now + backoff_s)
            self._last_failure = str(error)

    def _prepare(self, request: httpx.Request) -> None:
        left_s = max(_deadline.get() - time.monotonic(), 0.001)
        request.extensions["timeout"] = httpx.Timeout(left_s).as_dict()
        if key := self.endpoint.key():
            request.headers["Authorization"] = f"Bearer {key}"
        elif request.headers.get("Authorization", "").startswith("Bearer"):
            del request.headers["Authorization"]  # the ollama package adds $OLLAMA_API_KEY unasked

    def _check(self, response: httpx.Response) -> None:
        assert isinstance(response.stream, httpx.SyncByteStream)
        response.stream = _BoundedStream(response.stream, _deadline.get())
        response.read()
        asked_s = _retry_after_s(response.headers.get("Retry-After"))
        if not response.is_success:
            raise RefusalError(response.status_code, response.text, asked_s)
        if error := error_in_body(response.json(), asked_s):
            raise error


def open_client(backend: str, endpoint: Endpoint) -> Client:
    return OllamaClient(endpoint) if backend == "ollama" else OpenAIClient(endpoint)


def _retry_after_s(header: str | None) -> float | None:
    """Read a Retry-After header, which holds either seconds or a date."""
    if not header:
        return None
    try:
        seconds = float(header)
    except ValueError:
        try:
            when = parsedate_to_datetime(header)
        except (ValueError, OverflowError):
            return None
        seconds = (when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return max(seconds, 0) if math.isfinite(seconds) else None


def _pause_s(error: ServerError, usual_s: float | None) -> float | None:
    if usual_s is None or not (isinstance(error, RefusalError) and error.is_transient):
        return None
    return max(usual_s, error.retry_after_s or 0)


class _BoundedStream(httpx.SyncByteStream):
    """Limits an answer's total size and time. httpx's timeout is for each read alone."""

    def __init__(self, stream: httpx.SyncByteStream, deadline: float) -> None:
        self._stream = stream
        self._deadline = deadline

    def __iter__(self) -> Iterator[bytes]:
        size = 0
        for chunk in self._stream:
            size += len(chunk)
            if size > MAX_ANSWER_BYTES:
                raise ValueError("the answer is too long")
            if time.monotonic() > self._deadline:
                raise httpx.ReadTimeout("the deadline has passed")
            yield chunk

    def close(self) -> None:
        self._stream.close()


# By default Ollama unloads a model after five minutes, and the next message pays for loading it.
_KEEP_CHAT_MODEL = "30m"
_KEEP_EMBEDDING_MODEL = "4h"
_DEFAULT_CONTEXT_TOKENS = 4096


class OllamaClient(Client):
    """Ollama's own protocol."""

    def __init__(self, endpoint: Endpoint) -> None:
        import ollama  # slow to import

        super().__init__(endpoint)
        url = httpx.URL(endpoint.url)
        # The package keeps only an address's host and path, and a proxy may want its password.
        auth = (url.username, url.password) if url.userinfo else None
        self._client = self._connect(partial(ollama.Client, endpoint.url, auth=auth))
        self._must_think = False

    def chat(self, question: Question) -> Reply:
        """Ask with thinking off, and again with it on if the answer is empty, as gpt-oss's is."""
        may_think = self._must_think
        reply = self._chat(question, may_think=may_think)
        if not (may_think or reply.text.strip() or reply.cut_off):
            reply = self._chat(question, may_think=True)
            self._must_think = bool(reply.text.strip())
        return reply

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        response = self._client.embed(
            self.endpoint.model, texts, truncate=True, keep_alive=_KEEP_EMBEDDING_MODEL
        )
        return response.embeddings

    def close(self) -> None:
        self._client.close()  # type: ignore[no-untyped-call]

    def _chat(self, question: Question, *, may_think: bool) -> Reply:
        response = self._client.chat(
            self.endpoint.model,
            question.messages,
            think=None if may_think else False,  # True is an error for a model that cannot
            format=dict(question.schema),
            options=_ollama_options(question),
            keep_alive=_KEEP_CHAT_MODEL,
        )
        return Reply(response.message.content or "", cut_off=response.done_reason == "length")


def _ollama_options(question: Question) -> dict[str, Any]:
    options = {"temperature": 0, "num_predict": question.max_tokens}
    # Ollama silently shortens a prompt that does not fit, but reloads the model whenever
    # the size changes. So one is asked for only when needed, and in few steps.
    needed = estimate_tokens(question.instructions + question.text) * 3 // 2
    if needed > _DEFAULT_CONTEXT_TOKENS:
        options["num_ctx"] = 1 << (needed + question.max_tokens).bit_length()
    return options


class OpenAIClient(Client):
    """The protocol of OpenAI-compatible servers: MiniMax, llama.cpp, vLLM and most hosted ones."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._base = httpx.URL(endpoint.url)
        self._client = self._connect(httpx.Client)
        self._refused: frozenset[str] = frozenset()

    def chat(self, question: Question) -> Reply:
        choice = self._complete(question)["choices"][0]
        content = choice["message"].get("content") or ""
        if not isinstance(content, str):  # a list of parts, of which some may be reasoning
            content = "".join(part["text"] for part in content if part["type"] == "text")
        return Reply(content, cut_off=choice.get("finish_reason") == "length")

    def embed(self, texts: Sequence[str]) -> Sequence[Sequence[float]]:
        answer = self._post("/embeddings", {"model": self.endpoint.model, "input": texts})
        rows = sorted(answer["data"], key=lambda row: row.get("index") or 0)
        return [row["embedding"] for row in rows]

    def close(self) -> None:
        self._client.close()

    def _complete(self, question: Question) -> Any:
        """Ask with every option, then without each that the server refuses, and remember those."""
        refused = self._refused
        while True:
            options = {k: v for k, v in _openai_options(question).items() if k not in refused}
            body = {"model": self.endpoint.model, "messages": question.messages, **options}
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


def _openai_options(question: Question) -> dict[str, Any]:
    schema = {"name": "answer", "strict": True, "schema": question.schema}
    return {
        "response_format": {"type": "json_schema", "json_schema": schema},
        "temperature": 0,
        "max_tokens": question.max_tokens,
    }
