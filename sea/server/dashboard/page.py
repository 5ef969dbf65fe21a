"""What every page uses: the request and its fields, templates, paging and responses."""

from __future__ import annotations

import secrets
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar
from urllib.parse import parse_qs, urlencode

from cachetools import LRUCache
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from sea.engine import Engine
from sea.errors import ConflictError, LimitError, NotFoundError, SeaError, UsageError
from sea.ops.activity import Activity
from sea.ops.wording import ago, describe_mute, describe_pin, local_time
from sea.phrases import plural, with_tilde
from sea.server.dashboard.diagnostics import Diagnostics
from sea.server.http import read_body
from sea.skills.scope import project_name
from sea.store.decisions import KEPT_DECISIONS, HostActivity, LoggedDecision
from sea.store.store import Store
from sea.text.encoding import encodable, printable

T = TypeVar("T")
Page = Callable[["PageRequest"], Response]
_LARGEST_FORM = 2_000_000  # bytes
_NOTICES_KEPT = _TRIALS_KEPT = 50
_STATUSES = {ConflictError: 409, NotFoundError: 404, LimitError: 413, UsageError: 400}
_TITLES = {404: "Not found", 409: "This page is out of date"}


class Renderer:
    def __init__(self, base: str) -> None:
        self._base = base
        self._environment = Environment(
            loader=PackageLoader("sea.server.dashboard"),
            autoescape=True,
            auto_reload=False,
            undefined=StrictUndefined,
            finalize=_shown,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._environment.globals["link"] = self.link
        self._environment.filters.update(
            ago=ago,
            local_time=local_time,
            describe_mute=describe_mute,
            describe_pin=describe_pin,
            count=plural,
            number="{:,}".format,
            score="{:.2f}".format,
            percent="{:.1%}".format,
            short_path=with_tilde,
            verbatim=_verbatim,
        )
        self._environment.globals["ui"] = self._environment.get_template("ui.html").module

    def link(self, path: str, /, **fields: object) -> str:
        """Fields that are empty are left out. A *path* may end in a #fragment."""
        page, mark, fragment = path.partition("#")
        given = {name: value for name, value in fields.items() if value}
        query = "?" * bool(given) + urlencode(given, errors="surrogateescape")
        return f"{self._base}/{page}{query}{mark}{fragment}"

    def render(self, name: str, values: Mapping[str, object], block: str | None = None) -> str:
        template = self._environment.get_template(name)
        if block is None or block not in template.blocks:
            return template.render(values)
        return "".join(template.blocks[block](template.new_context(dict(values))))


def _shown(value: object) -> object:
    """Spell out control characters, which could reorder or hide text even once it is escaped."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _verbatim(text: str) -> Markup:
    """For a field that is sent back: spelling out control characters would change what is saved."""
    return escape(encodable(text))


@dataclass(frozen=True, slots=True)
class Paged(Generic[T]):
    items: Sequence[T]
    page: int  # from 1
    pages: int
    total: int


def page_of(items: Sequence[T], page: int, size: int) -> Paged[T]:
    """A page past the end is the last one, since a link may be older than the list."""
    pages = max(-(-len(items) // size), 1)
    page = min(page, pages)
    return Paged(items[(page - 1) * size : page * size], page, pages, len(items))


@dataclass(frozen=True, slots=True)
class Notice:
    text: str
    good: bool = True
    section: str = ""  # the id of the part of the page that shows it; by default, the top


@dataclass(frozen=True, slots=True)
class TriedMessage:
    """What the Try page was last asked."""

    message: str = ""
    about: str = ""  # the skill that was expected
    order: Sequence[str] = ()  # skills that keep their rows, so that teaching moves no button


class DashboardState:
    """What the pages of one run share."""

    def __init__(self, sea: Engine, diagnostics: Diagnostics, base: str) -> None:
        self.sea = sea
        self.diagnostics = diagnostics
        self.base = base
        self.feed = Feed(sea.store)
        self.activity = Activity(sea)
        self.renderer = Renderer(base)
        # A URL holds a notice's id and not its text, so a link cannot forge one.
        self.notices: deque[tuple[str, Notice]] = deque(maxlen=_NOTICES_KEPT)
        # A tried message stays here too, since a browser writes its history and storage to disk.
        self.trials: LRUCache[str, TriedMessage] = LRUCache(_TRIALS_KEPT)
        self.trials_lock = threading.Lock()

    def endpoint(self, page: Page) -> Callable[[Request], Awaitable[Response]]:
        async def answer(http: Request) -> Response:
            request = PageRequest(self, _fields(http.scope["query_string"]), http.method == "POST")
            try:
                if request.is_post:
                    body = await read_body(http, _LARGEST_FORM, drain=True)
                    request = PageRequest(self, {**request.fields, **_fields(body)}, is_post=True)
                return await run_in_threadpool(page, request)
            except SeaError as error:
                return request.failure(error)

        return answer

    async def not_found(self, scope: Scope, receive: Receive, send: Send) -> None:
        error = NotFoundError("The dashboard has no such page.")
        await PageRequest(self, {}).failure(error)(scope, receive, send)


@dataclass(frozen=True, slots=True)
class PageRequest:
    state: DashboardState
    fields: Mapping[str, list[str]]  # of the address, and of the form
    is_post: bool = False

    @property
    def sea(self) -> Engine:
        return self.state.sea

    @property
    def diagnostics(self) -> Diagnostics:
        return self.state.diagnostics

    def text(self, name: str) -> str:
        return self.fields.get(name, [""])[-1].replace("\r\n", "\n")

    def choice(self, name: str, *choices: str) -> str:
        """Return the field if it is one of the *choices*, and else the first of them."""
        return self.text(name) if self.text(name) in choices else choices[0]

    @property
    def page_number(self) -> int:
        return self.number("page")

    def number(self, name: str) -> int:
        """Return the field as a number from 1, or 1 if it is none."""
        given = self.text(name)
        return max(int(given), 1) if given.isdecimal() and len(given) < 10 else 1

    def render(self, template: str, *, status: int = 200, **values: object) -> Response:
        """Render the page, or only its "live" block if the script asks for that with `part`."""
        shared = {
            "diagnostics": self.diagnostics,
            "listing": self.diagnostics.listing,
            "scope": self.sea.scope,
            "is_post": self.is_post,
            "project_name": partial(project_name, self.sea.home),
            "notice": dict(self.state.notices.copy()).get(self.text("done")),
        }
        block = "live" if self.text("part") else None
        return HTMLResponse(self.state.renderer.render(template, shared | values, block), status)

    def redirect(self, path: str, notice: Notice, **fields: object) -> Response:
        name = secrets.token_hex(4)
        self.state.notices.append((name, notice))
        path += f"#{notice.section}" * bool(notice.section)
        return RedirectResponse(self.state.renderer.link(path, **fields, done=name), 303)

    def failure(self, error: SeaError) -> Response:
        status = status_of(error)
        title = _TITLES.get(status, "That did not work")
        return self.render("failure.html", status=status, title=title, error=str(error))


def status_of(error: SeaError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def _fields(encoded: bytes) -> dict[str, list[str]]:
    """A folder's name may hold bytes that are not UTF-8, and they must survive a link."""
    return parse_qs(encoded.decode(errors="replace"), errors="surrogateescape")


class Feed:
    """The hook's decisions, cached so that each poll reads only the new ones."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._entries: list[LoggedDecision] = []

    def read(self) -> tuple[list[LoggedDecision], list[HostActivity]]:
        """Return the entries, newest first, and each host's last message and failure."""
        with self._lock:
            known = self._entries
            # The newest known entry is read again: if it is gone, this is another log.
            fresh = self._store.decisions.recent(
                KEPT_DECISIONS, after=known[0].number - 1 if known else 0
            )
            if known and fresh[-1:] != known[:1]:
                known, fresh = [], self._store.decisions.recent(KEPT_DECISIONS)
            self._entries = [*fresh, *known[1:]][:KEPT_DECISIONS]
            return self._entries, self._store.host_activity()
