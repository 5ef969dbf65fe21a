"""Search over skills and notes, marking the words of a hit, and showing a note as HTML."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from starlette.responses import Response

from sea.errors import ConflictError, SeaError
from sea.index.terms import find_words, token_of, words_of
from sea.memory.note import WIKILINK, Note
from sea.memory.search import Filters, Hit
from sea.server.dashboard.page import Notice, PageRequest, status_of
from sea.text.encoding import printable

_FILTERS = {
    "": Filters(),
    "skill": Filters(kind="skill"),
    "note": Filters(kind="note"),
    "stale": Filters(kind="note", stale=True),
}
_LISTED = 25
_PLACE_WORDS = 5  # enough to tell a passage from the rest of its file

# A note's HTML, links and images stay the text that they were written as.
_MARKDOWN = MarkdownIt("commonmark", {"html": False})


def show(request: PageRequest) -> Response:
    request.diagnostics.background.embed_passages()
    query = {
        "q": request.text("q").strip(),
        "by": request.choice("by", "words", "meaning"),
        "kind": request.choice("kind", *_FILTERS),
    }
    memory, results, problem, status = request.sea.memory(), None, "", 200
    by: Literal["words", "meaning"] = "meaning" if query["by"] == "meaning" else "words"
    limit = 10 if query["q"] else _LISTED
    search = partial(memory.search, query["q"], _FILTERS[query["kind"]], by=by, limit=limit)
    try:
        if query["q"] or query["kind"]:
            results = search(page=request.page_number)
            if results.total and not results.hits:  # a link may name a page that is gone
                results = search(page=results.pages)
    except SeaError as error:
        problem, status = str(error), status_of(error)
    return request.render(
        "search.html",
        status=status,
        query=query,
        results=results,
        problem=problem,
        address_of=partial(_address_of, request, searched=bool(query["q"])),
        has_model=request.sea.vectors is not None,
        indexed=memory.catalogue.indexed() if results and by == "meaning" else None,
        notes=len(memory.notebook.notes(quick=True)),
    )


def _address_of(request: PageRequest, hit: Hit, *, searched: bool) -> str:
    """Return a link to the passage that the hit's snippet is from."""
    snippet, source = hit.snippet, hit.source
    start = snippet.highlights[0][0] if snippet.highlights else 0
    found = {
        "find": " ".join(dict.fromkeys(text for text, marked in snippet.parts() if marked)),
        "at": " ".join(words_of(snippet.text[start:])[:_PLACE_WORDS]),
    }
    fields, fragment = (found, "#match") if searched else ({}, "")
    link = request.state.renderer.link
    if isinstance(source, Note):
        return link(f"note{fragment}", **_link_fields(source), **fields)
    return link(f"skill{fragment}", id=hit.name, **fields)


def show_note(request: PageRequest) -> Response:
    notebook, link = request.sea.notes.notebook, request.state.renderer.link
    view = notebook.view(_note(request))
    links = {name: link("note", **_link_fields(each)) for name, each in view.links.items() if each}
    html = note_html(view.note.text, links, Highlighter(request))
    command = notebook.confirm_command(view.note)
    return request.render("note.html", view=view, html=html, command=command)


def confirm_note(request: PageRequest) -> Response:
    note = _note(request)
    if note.sha256 != request.text("seen"):
        raise ConflictError("The note was edited after you read it, so it was not confirmed.")
    request.sea.notes.writer(note.place).confirm(str(note.path))
    return request.redirect(
        "note", Notice("Confirmed: the note is dated today."), **_link_fields(note)
    )


def _note(request: PageRequest) -> Note:
    is_global = request.text("place") == "global"
    return request.sea.notes.notebook.find(request.text("name"), "global" if is_global else None)


def _link_fields(note: Note) -> dict[str, str]:
    return {"name": str(note.path), "place": note.place}


class Highlighter:
    """Marks the words of `find`, and gives the id "match" to the mark where phrase `at` begins."""

    def __init__(self, request: PageRequest) -> None:
        self._tokens = set(map(token_of, words_of(request.text("find"))))
        self._place = words_of(request.text("at"))
        self._has_anchor = False

    def whole(self, text: str) -> Markup:
        return self.with_anchor(self.part(printable(text)))

    def part(self, text: str) -> Markup:
        found = list(find_words(text)) if self._tokens or self._place else []
        words, size = [word for word, _, _ in found], len(self._place)
        parts, done = [], 0
        for number, (word, start, end) in enumerate(found):
            starts_phrase = size > 0 and words[number : number + size] == self._place
            is_anchor = starts_phrase and not self._has_anchor
            if is_anchor or token_of(word) in self._tokens:
                start = max(start, done)  # pairs of CJK characters overlap
                tag = Markup('<mark id="match">{}</mark>' if is_anchor else "<mark>{}</mark>")
                parts += [escape(text[done:start]), tag.format(text[start:end])]
                done, self._has_anchor = end, self._has_anchor or is_anchor
        return Markup().join([*parts, text[done:]])

    def with_anchor(self, html: str) -> Markup:
        """If the phrase was not found, give its id to the first mark."""
        if not self._has_anchor:
            html = str(html).replace("<mark>", '<mark id="match">', 1)
        return Markup(html)


def note_html(text: str, links: Mapping[str, str], highlighter: Highlighter) -> Markup:
    """*links* has the address of each [[link]] that leads to a note."""
    html = _MARKDOWN.render(printable(text), {"links": links, "mark": highlighter.part})
    return highlighter.with_anchor(html)


def _text(_: Any, tokens: Sequence[Token], at: int, __: Any, env: Any) -> str:
    def parts(text: str) -> Iterator[Markup]:
        done = 0
        for found in WIKILINK.finditer(text):
            yield env["mark"](text[done : found.start()])
            name, label = found[1].strip(), found[0][2:-2].rpartition("|")[2] or found[1]
            if name in env["links"]:
                yield Markup('<a href="{}">{}</a>').format(env["links"][name], env["mark"](label))
            else:
                yield Markup('<span class="broken">{} (no such note)</span>').format(label)
            done = found.end()
        yield env["mark"](text[done:])

    return "".join(parts(tokens[at].content))


def _code(_: Any, tokens: Sequence[Token], at: int, __: Any, env: Any) -> str:
    code = f"<code>{env['mark'](tokens[at].content)}</code>"
    return code if tokens[at].type == "code_inline" else f"<pre>{code}</pre>\n"


def _cell(_: Any, tokens: Sequence[Token], at: int, __: Any, ___: Any) -> str:
    """The content policy forbids the style attribute that would align it."""
    side = str(tokens[at].attrs.get("style", "left")).removeprefix("text-align:")
    return f'<{tokens[at].tag} class="align-{side}">'


_MARKDOWN.enable(["table", "strikethrough"]).disable(["link", "autolink", "image", "reference"])
_MARKDOWN.add_render_rule("text", _text)
for _kind in ("code_inline", "code_block", "fence"):
    _MARKDOWN.add_render_rule(_kind, _code)
for _kind in ("th_open", "td_open"):
    _MARKDOWN.add_render_rule(_kind, _cell)
