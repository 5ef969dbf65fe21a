"""Search over skills and notes, and reading a note."""

from __future__ import annotations

from functools import partial
from typing import Literal

from starlette.responses import Response

from sea.errors import ConflictError, SeaError
from sea.index.terms import words_of
from sea.memory.note import Note
from sea.memory.search import Filters, Hit
from sea.server.dashboard.markup import Highlighter, note_html
from sea.server.dashboard.page import Notice, PageRequest, status_of

_FILTERS = {
    "": Filters(),
    "skill": Filters(kind="skill"),
    "note": Filters(kind="note"),
    "stale": Filters(kind="note", stale=True),
}
_LISTED = 25
_PLACE_WORDS = 5  # enough to tell a passage from the rest of its file


def show(request: PageRequest) -> Response:
    request.diagnostics.background.embed_passages()
    query = {
        "q": request.text("q").strip(),
        "by": request.choice("by", "words", "meaning"),
        "kind": request.choice("kind", *_FILTERS),
    }
    memory, results, problem, status = request.sea.memory(), None, "", 200
    by_meaning = query["by"] == "meaning"
    by: Literal["words", "meaning"] = "meaning" if by_meaning else "words"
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
        indexed=memory.catalogue.indexed() if results and by_meaning else None,
        notes=len(memory.notebook.notes(quick=True)),
    )


def _address_of(request: PageRequest, hit: Hit, *, searched: bool) -> str:
    """Lead to the passage that the snippet is from."""
    snippet, source = hit.snippet, hit.source
    start = snippet.highlights[0][0] if snippet.highlights else 0
    found = {
        "find": " ".join(dict.fromkeys(text for text, marked in snippet.parts() if marked)),
        "at": " ".join(words_of(snippet.text[start:])[:_PLACE_WORDS]),
    }
    fields, fragment = (found, "#match") if searched else ({}, "")
    link = request.state.renderer.link
    if isinstance(source, Note):
        return link(f"note{fragment}", **_naming(source), **fields)
    return link(f"skill{fragment}", id=hit.name, **fields)


def show_note(request: PageRequest) -> Response:
    notebook, link = request.sea.notes.notebook, request.state.renderer.link
    view = notebook.view(_note(request))
    links = {name: link("note", **_naming(each)) for name, each in view.links.items() if each}
    return request.render(
        "note.html",
        view=view,
        html=note_html(
            view.note.text, links, Highlighter(request.text("find"), request.text("at"))
        ),
        command=notebook.confirm_command(view.note),
    )


def confirm_note(request: PageRequest) -> Response:
    note = _note(request)
    if note.sha256 != request.text("seen"):
        raise ConflictError("The note was edited after you read it, so it was not confirmed.")
    request.sea.notes.writer(note.place).confirm(str(note.path))
    return request.redirect("note", Notice("Confirmed: the note is dated today."), **_naming(note))


def _note(request: PageRequest) -> Note:
    is_global = request.text("place") == "global"
    return request.sea.notes.notebook.find(request.text("name"), "global" if is_global else None)


def _naming(note: Note) -> dict[str, str]:
    return {"name": str(note.path), "place": note.place}
