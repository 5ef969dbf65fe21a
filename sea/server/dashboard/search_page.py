"""Search over skills and notes, and reading a note."""

from __future__ import annotations

from functools import partial
from typing import Literal

from starlette.responses import Response

from sea.errors import SeaError
from sea.memory.search import Filters
from sea.server.dashboard.visit import Visit, status_of

_FILTERS = {"": Filters(), "skill": Filters(kind="skill"), "note": Filters(kind="note")}


def show(visit: Visit) -> Response:
    visit.diagnostics.background.embed_passages()
    query = {
        "q": visit.text("q").strip(),
        "by": visit.choice("by", "words", "meaning"),
        "kind": visit.choice("kind", *_FILTERS),
    }
    memory, results, problem, status = visit.sea.memory(), None, "", 200
    by_meaning = query["by"] == "meaning"
    by: Literal["words", "meaning"] = "meaning" if by_meaning else "words"
    search = partial(memory.search, query["q"], _FILTERS[query["kind"]], by=by)
    try:
        if query["q"]:
            results = search(page=visit.page_number)
            if results.total and not results.hits:  # a link may name a page that is gone
                results = search(page=results.pages)
    except SeaError as error:
        problem, status = str(error), status_of(error)
    return visit.render(
        "search.html",
        status=status,
        query=query,
        results=results,
        problem=problem,
        has_model=visit.sea.vectors is not None,
        indexed=memory.catalogue.indexed() if results and by_meaning else None,
        notes=len(memory.notebook.notes(quick=True)),
    )


def show_note(visit: Visit) -> Response:
    notebook = visit.sea.notes.notebook
    note = notebook.find(visit.text("name"), "global" if visit.text("place") == "global" else None)
    return visit.render("note.html", view=notebook.view(note))
