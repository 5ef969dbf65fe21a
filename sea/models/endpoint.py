"""A model server's address and key, and its errors, worded so that they are safe to log.

Cheap to import: it opens nothing.
"""

from __future__ import annotations

import ipaddress
import json
import os
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from sea.config import EmbeddingSettings, JudgeSettings
from sea.errors import ConfigError, ModelError
from sea.text.encoding import printable

_OLLAMA_PORT = 11434
DEFAULT_URLS = {"ollama": f"http://localhost:{_OLLAMA_PORT}", "openai": "http://localhost:18080/v1"}

# People paste the URL of one endpoint in place of the server's base URL.
_ENDPOINT_PATHS = {
    "ollama": ("/chat", "/embed", "/api", "/v1"),
    "openai": ("/chat/completions", "/embeddings"),
}

_MAX_QUOTED_CHARACTERS = 200
_ECHO_WORDS = 3
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|(input|model|sequence) length|too (long|large|many tokens)"
    r"|batch size|less than \d+ tokens",
    re.IGNORECASE,
)
_TRANSIENT = (408, 429, 500, 502, 503, 504, 529)
_QUOTA_SPENT = re.compile(
    r"insufficient[ _](quota|credit|balance|fund)|(quota|credits?|balance|plan)[ _](is |has )?"
    r"(exhausted|expired|too low)|out of credits|payment[ _]required|billing_|arrearage"
    r"|(trial|plan|subscription)[ _](has )?(ended|expired)"
    r"|余额不足|欠费|额度(不足|已用[完尽])",
    re.IGNORECASE,
)
# The HTTP status to assume from an error's text, if it gives none. The first match counts.
_STATUS_BY_TEXT = {
    402: _QUOTA_SPENT.pattern,
    429: r"rate[ _-]?limit|too many requests|per (second|minute)|throttl",
    401: r"api[ _-]?key|unauthori[sz]ed|authenticat|(invalid|expired)[ _](key|token)|令牌|密钥"
    r"|(key|token)[ _](is |has |was )?(been )?(expired|invalid|revoked)",
    403: r"permission|forbidden|access[ _]denied|suspended|deactivated",
    404: r"not[ _]found|does not exist|(unknown|no such) model",
    400: rf"invalid[ _](request|param|argument)|content[ _](filter|policy)|{_TOO_LONG.pattern}",
}
_LIMIT_REACHED = re.compile(r"quota|usage[ _]limit|billing|credit|subscription", re.IGNORECASE)
# https://platform.minimax.io/docs/api-reference/errorcode
_MINIMAX_STATUSES = (
    dict.fromkeys((1026, 1027, 1042, 2013), 400)
    | dict.fromkeys((1004, 2049), 401)
    | dict.fromkeys((1008, 1028, 1030, 2056, 2061), 402)
    | dict.fromkeys((1002, 1039, 1041, 2045), 429)
)


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str
    model: str
    key_variable: str | None
    section: str  # of config.toml, for errors that say what to change

    @classmethod
    def of(cls, settings: JudgeSettings | EmbeddingSettings, model: str) -> Endpoint:
        section = "judge" if isinstance(settings, JudgeSettings) else "embedding"
        try:
            url = _base_url(settings.url or DEFAULT_URLS[settings.backend], settings.backend)
        except ValueError:
            raise ConfigError(
                f"[{section}] url in config.toml is not an HTTP address. "
                f'Write it like "{DEFAULT_URLS[settings.backend]}".'
            ) from None
        variable = settings.api_key_env
        if variable and not (variable.isidentifier() and variable.isascii()):
            # It is not quoted, since it is most likely the key itself.
            raise ConfigError(
                f"[{section}] api_key_env in config.toml is not a variable's name. Put the key "
                'in an environment variable, and name that, as in "MINIMAX_API_KEY".'
            )
        return cls(url, model, variable or None, section)

    @property
    def address(self) -> str:
        """The URL without any password or query, which may hold a key: safe to show."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @property
    def is_local(self) -> bool:
        host = urlsplit(self.url).hostname or ""
        try:
            address = ipaddress.ip_address(host)
        except ValueError:
            return host == "localhost" or host.endswith(".localhost")
        return address.is_loopback or address.is_unspecified

    @property
    def sees_key(self) -> bool | None:
        """Whether this process has the key; None if the settings name none."""
        return bool(self._written_key()) if self.key_variable else None

    def key(self) -> str | None:
        if not self.key_variable:
            return None
        key = self._written_key()
        if not key:
            raise ModelError(
                f"The variable that [{self.section}] api_key_env names is not set, so "
                f"{self.address} was not asked. Export it, and restart the daemon from that shell."
            )
        if not (key.isascii() and key.isprintable()):
            raise ModelError(
                f"${self.key_variable} holds characters that no key has. Set it to the key alone."
            )
        return key

    def _written_key(self) -> str:
        return os.environ.get(self.key_variable or "", "").strip()


def _base_url(written: str, backend: str) -> str:
    written = written.strip()
    parts = urlsplit(written if "://" in written else f"http://{written}")
    if backend == "ollama" and "://" not in written and parts.port is None:
        parts = parts._replace(netloc=f"{parts.netloc}:{_OLLAMA_PORT}")  # as OLLAMA_HOST is read
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError(written)
    if " " in written or not written.isprintable():
        raise ValueError(written)
    path = parts.path.rstrip("/")
    if backend == "openai" and not path:
        path = "/v1"
    for ending in _ENDPOINT_PATHS[backend]:
        path = path.removesuffix(ending)
    return parts._replace(path=path, fragment="").geturl()


class ServerError(ModelError):
    """The call failed. `status` is None if there was no HTTP response."""

    status: int | None = None


class ServerTimeoutError(ServerError):
    """The time ran out."""


class BackoffError(ServerError):
    """The server failed a moment ago, and was not asked."""


class RefusalError(ServerError):
    """An HTTP error. `said` is the server's own text, which may quote the request or the key.

    For an error inside an HTTP 200, `status` is the one that it should have had.
    """

    def __init__(
        self, status: int, said: str, retry_after_s: float | None = None, *, in_body: bool = False
    ) -> None:
        self._heading = "with an error inside HTTP 200" if in_body else f"HTTP {status}"
        super().__init__(self._heading)
        self.status: int = status
        self.said = said
        self.retry_after_s = retry_after_s

    @property
    def is_too_long(self) -> bool:
        # llama.cpp answers 500 to an embedding input that is too long, and others 400 or 413.
        return self.status == 413 or (self.status != 429 and bool(_TOO_LONG.search(self.said)))

    @property
    def blames_request(self) -> bool:
        """Whether the fault is in this request, so that the server needs no backoff."""
        return self.status in (400, 422) or self.is_too_long or "response_format" in self.said

    @property
    def is_transient(self) -> bool:
        # OpenAI answers 429 to a spent plan too.
        return self.status in _TRANSIENT and not (
            self.blames_request or _QUOTA_SPENT.search(self.said)
        )

    def explain(self, endpoint: Endpoint, private: str) -> None:
        """Reword the error for a person, leaving out the key and any echo of *private*."""
        words = "" if _echoes(self.said, private) else _error_text(self.said)
        if key := endpoint.key():
            # Hosted servers quote the start and end of a wrong key.
            words = re.sub(rf"\S*({re.escape(key[:6])}|{re.escape(key[-4:])})\S*", "[key]", words)
        words = printable(words[:_MAX_QUOTED_CHARACTERS])
        self.args = (
            f"{endpoint.address} answered {self._heading}{words and f' ({words})'}. "
            + _advice(self.status, endpoint),
        )


def error_in_body(body: Any, retry_after_s: float | None) -> RefusalError | None:
    """Find the error in an HTTP 200, as MiniMax and gateways that send headers early report it."""
    if body and isinstance(body, list):  # Gemini's errors
        body = body[0]
    if (minimax := body.get("base_resp")) and (code := minimax.get("status_code")):
        said = f"error {code}: {minimax.get('status_msg', '')}"
        status = _MINIMAX_STATUSES.get(code) or _status_of({}, said)
    elif error := _error_of(body):
        said = json.dumps(error, ensure_ascii=False)
        status = _status_of(body | error if isinstance(error, dict) else body, said)
    else:
        return None
    return RefusalError(status, said, retry_after_s, in_body=True)


def _error_of(body: dict[str, Any]) -> object:
    choice = (body.get("choices") or [{}])[0]
    if error := body.get("error") or body.get("errors") or choice.get("error"):
        return error if isinstance(error, dict | list) else body | {"error": error}
    has_answer = choice or body.get("data") or body.get("embeddings") or "done" in body
    has_words = any(isinstance(body.get(key), str) for key in ("message", "msg", "detail"))
    return body if has_words and not has_answer else None


def _status_of(error: dict[str, Any], said: str) -> int:
    codes = (str(error.get(key)) for key in ("code", "status", "status_code", "http_code"))
    stated = next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), None)
    matching = (status for status, words in _STATUS_BY_TEXT.items() if re.search(words, said, re.I))
    if stated in (None, 500):  # gateways give 500 for any error of the server behind them
        return next(matching, None) or (402 if _LIMIT_REACHED.search(said) else 502)
    return stated


def _advice(status: int, endpoint: Endpoint) -> str:
    section = f"[{endpoint.section}]"
    if status in (401, 403):
        if endpoint.key_variable:
            return f"Check the key in ${endpoint.key_variable}."
        return f"If it needs a key, name the variable that holds it in {section} api_key_env."
    if status == 404:
        return (
            f'Check {section} url, and that the server has the model "{endpoint.model}" '
            "(for Ollama, `ollama pull` fetches it)."
        )
    if status == 402:
        return "Check the account's plan and balance."
    if status == 429:
        return "Try again later, or check the account's limits and balance."
    if status < 400:
        return f"SEA follows no redirect, so set {section} url to the final address."
    return f"Check the server's log, and {section} model."


def _error_text(said: str) -> str:
    """Take the message out of the envelopes that servers put around it."""
    try:
        found = json.loads(said)
    except (ValueError, RecursionError):
        found = "" if said.lstrip().startswith("<") else said
    for key in ("error", "detail", "message", "msg", "type", "code"):
        if found and isinstance(found, list):  # Gemini's errors, and FastAPI's details
            found = found[0]
        if isinstance(found, dict):
            inner = found.get(key)
            found = inner if inner and isinstance(inner, str | dict | list) else found
    return " ".join(found.split())[:1000] if isinstance(found, str) else ""


def _echoes(said: str, private: str) -> bool:
    secret = re.findall(r"\w+", private.casefold())
    shown = re.findall(r"\w+", _error_text(said).casefold())
    size = min(_ECHO_WORDS, len(secret))
    runs = {tuple(shown[at : at + size]) for at in range(len(shown) - size + 1)}
    return size > 0 and any(tuple(secret[at : at + size]) in runs for at in range(len(secret)))
