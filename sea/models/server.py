"""Calling a model server: within a deadline, with few retries, and not while it is down."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TypeVar

import httpx

from sea.errors import ConfigError
from sea.models.endpoint import Endpoint
from sea.models.faults import (
    RefusalError,
    RestingError,
    ServerError,
    StallError,
    error_in_body,
    retry_after_s,
)

T = TypeVar("T")

RETRY_PAUSES_S = (0.25, 1.0)
FIRST_REST_S = 5.0
LONGEST_REST_S = 300.0
LONGEST_RETRY_AFTER_S = 3600.0
MAX_ANSWER_BYTES = 4_000_000
_CLIENT_VARIABLES = ("_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR")  # that httpx reads

_deadline: ContextVar[float] = ContextVar("deadline")


class Server:
    """Timeouts, retries and backoff for both protocols. Thread-safe.

    Clients made with `open_client` keep the deadline of the `call` that they run in.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._lock = threading.Lock()
        self._rest_until = 0.0
        self._rest_s = 0.0
        self._last_failure = ""

    def open_client(self, make: Callable[..., T]) -> T:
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

    def call(self, send: Callable[[], T], *, timeout_s: float, patient: bool, private: str) -> T:
        """Run *send*. Only a *patient* caller pauses and tries again, within the same timeout.

        *private* is the text being sent, which is kept out of errors.
        """
        self._refuse_while_resting()
        deadline = time.monotonic() + timeout_s
        pauses = iter(RETRY_PAUSES_S if patient else ())
        _deadline.set(deadline)
        while True:
            try:
                answer = self._attempt(send, timeout_s, private)
            except ServerError as error:
                pause_s = _pause_s(error, next(pauses, None))
                if pause_s is None or time.monotonic() + pause_s >= deadline:
                    self._rest_after(error)
                    raise
                time.sleep(pause_s)
            else:
                self._rest_s = 0.0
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
            raise StallError(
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

    def _refuse_while_resting(self) -> None:
        with self._lock:
            if time.monotonic() < self._rest_until:
                raise RestingError(self._last_failure)

    def _rest_after(self, error: ServerError) -> None:
        refusal = error if isinstance(error, RefusalError) else None
        if refusal and refusal.blames_request:
            return
        with self._lock:
            now = time.monotonic()
            if now >= self._rest_until:  # calls that fail side by side count as one failure
                self._rest_s = min(max(self._rest_s * 2, FIRST_REST_S), LONGEST_REST_S)
            asked_s = refusal.retry_after_s if refusal else None
            rest_s = self._rest_s if asked_s is None else min(asked_s, LONGEST_RETRY_AFTER_S)
            self._rest_until = max(self._rest_until, now + rest_s)
            self._last_failure = str(error)

    def _prepare(self, request: httpx.Request) -> None:
        left_s = max(_deadline.get() - time.monotonic(), 0.001)
        request.extensions["timeout"] = httpx.Timeout(left_s).as_dict()
        if key := self.endpoint.key():
            request.headers["Authorization"] = f"Bearer {key}"
        elif request.headers.get("Authorization", "").startswith("Bearer"):
            del request.headers["Authorization"]  # the ollama package adds one that nobody named

    def _check(self, response: httpx.Response) -> None:
        assert isinstance(response.stream, httpx.SyncByteStream)
        response.stream = _BoundedStream(response.stream, _deadline.get())
        response.read()
        asked_s = retry_after_s(response.headers.get("Retry-After"))
        if not response.is_success:
            raise RefusalError(response.status_code, response.text, asked_s)
        if error := error_in_body(response.json(), asked_s):
            raise error


def _pause_s(error: ServerError, usual_s: float | None) -> float | None:
    if usual_s is None or not (isinstance(error, RefusalError) and error.may_pass):
        return None
    return max(usual_s, error.retry_after_s or 0)


class _BoundedStream(httpx.SyncByteStream):
    """httpx times each read alone, so a server that drips bytes would never time out."""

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
