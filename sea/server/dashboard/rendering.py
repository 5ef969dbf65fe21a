"""Rendering templates, in which every value is escaped, and splitting long lists into pages."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from sea.ops.wording import ago, describe_mute, local_time
from sea.phrases import plural, with_tilde
from sea.text.encoding import encodable, printable

# A note's HTML, links and images stay the text that they were written as.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).disable(
    ["link", "autolink", "image", "reference"]
)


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
            count=plural,
            number="{:,}".format,
            score="{:.2f}".format,
            percent="{:.1%}".format,
            short_path=with_tilde,
            markdown=_markdown,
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
    """Escaping stops markup. This also spells out the marks that would reorder or hide text."""
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _verbatim(text: str) -> Markup:
    """For a field that is sent back: spelling its marks out would change what is saved."""
    return escape(encodable(text))


def _markdown(text: str) -> Markup:
    return Markup(_MARKDOWN.render(printable(text)))


T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Paged(Generic[T]):
    items: Sequence[T]
    page: int  # from 1
    pages: int
    total: int


def page_of(items: Sequence[T], page: int, size: int) -> Paged[T]:
    """A page past the end is the last one, since the list may have shrunk under a link."""
    pages = max(-(-len(items) // size), 1)
    page = min(page, pages)
    return Paged(items[(page - 1) * size : page * size], page, pages, len(items))
