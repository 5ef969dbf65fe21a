"""One skill: its use, neighbours, topics, examples and versions."""

from __future__ import annotations

from dataclasses import dataclass

from starlette.responses import Response

from sea.errors import ConflictError, SeaError
from sea.manage.activity import daily_use
from sea.manage.subjects import Subject, find_subject
from sea.manage.teach import forget
from sea.manage.topics import edit_topics, state_shown
from sea.manage.versions import Timeline
from sea.memory.graph.related import Neighbourhood, neighbourhood
from sea.server.dashboard.pages.history import edits_of
from sea.server.dashboard.pages.library import ticket
from sea.server.dashboard.visit import Notice, Visit, status_of
from sea.store import topics
from sea.store.examples import read_examples
from sea.store.guidance import Example
from sea.store.stored import hash_text
from sea.text.encoding import decode

_DAYS = 30


@dataclass(frozen=True, slots=True)
class Draft:
    """Topics that were sent, and could not be saved."""

    hot: str
    cold: str
    problem: str


def show(visit: Visit, draft: Draft | None = None, status: int = 200) -> Response:
    subject = find_subject(visit.sea, visit.text("id"))
    entity, line, state = subject.entity, Timeline.of(subject), state_shown(subject)
    row, atlas = visit.diagnostics.listing.rows.get(entity.key), visit.diagnostics.atlas
    return visit.render(
        "skill.html",
        status=status,
        subject=subject,
        row=row and row.as_of_now(visit.sea),
        ticket=ticket,
        state=state,
        revision=topics.revision_of(state),
        draft=draft,
        days=daily_use(entity, _DAYS),
        examples=_examples(subject),
        rivals=atlas.rivalries.get(entity.key, []) if atlas else None,
        around=_neighbourhood(visit, subject),
        line=line,
        edits=edits_of(line, visit.page_number),
        text=decode(line.text or b"").text,
    )


def save_topics(visit: Visit) -> Response:
    name, hot, cold, revision = map(visit.text, ("id", "hot", "cold", "revision"))
    try:
        edit_topics(
            visit.sea, name, hot=hot.splitlines(), cold=cold.splitlines(), revision=revision
        )
    except SeaError as error:
        return show(visit, Draft(hot, cold, str(error)), status_of(error))
    return visit.redirect("skill", Notice("The topics hold from the next message on."), id=name)


def forget_example(visit: Visit) -> Response:
    subject = find_subject(visit.sea, visit.text("id"))
    example = _examples(subject).get(visit.text("example"))
    if example is None:
        raise ConflictError("That example changed since the page was loaded, and was left alone.")
    forget(visit.sea, subject.id, example.message)
    return visit.redirect("skill", Notice(f"Forgot “{example.message}”."), id=subject.id)


def _examples(subject: Subject) -> dict[str, Example]:
    """Key each by its hash: a form would change a message's line ends on the way back."""
    examples = read_examples(subject.entity)
    return {hash_text(repr(each))[:16]: each for each in reversed(examples)}


def _neighbourhood(visit: Visit, subject: Subject) -> Neighbourhood | None:
    graph = visit.diagnostics.graph
    return neighbourhood(graph, subject.skill) if graph and subject.skill else None
