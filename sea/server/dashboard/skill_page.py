"""One skill's page: its use, neighbours, topics, examples and versions, and rolling it back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from starlette.responses import Response

from sea.errors import ConflictError, SeaError
from sea.memory.graph import Neighbourhood, neighbourhood
from sea.ops import versions
from sea.ops.control import mutes_of
from sea.ops.impact import StoredImpact, impact_of, stored_impacts
from sea.ops.subjects import Subject, edit_topics, find_subject, state_shown
from sea.ops.teach import forget
from sea.ops.totals import daily_use
from sea.ops.usage import library_pins
from sea.ops.versions import UNRECORDED, Timeline
from sea.ops.wording import quote, quoted_series
from sea.server.dashboard.library_page import row_token
from sea.server.dashboard.page import Notice, Paged, PageRequest, page_of, status_of
from sea.server.dashboard.search_page import Highlighter
from sea.skills.lessons import saved_examples
from sea.store.contents import digest_of_files
from sea.store.metadata import read_examples
from sea.store.overrides import Example
from sea.store.state import cold_topics_of, hot_topics_of, topics_revision
from sea.store.stored import hash_text
from sea.store.versions import hash_of
from sea.text.encoding import decode

_DAYS = 30  # in the chart of use
_VERSIONS = 8  # on a page
_LONGEST_DIFF = 1500  # lines


@dataclass(frozen=True, slots=True)
class UnsavedTopics:
    """Topics that were sent, and could not be saved."""

    hot: str
    cold: str
    kept: Sequence[str]
    problem: str


def show(request: PageRequest, draft: UnsavedTopics | None = None, status: int = 200) -> Response:
    subject = find_subject(request.sea, request.text("id"))
    entity, line, state = subject.entity, Timeline.of(subject), state_shown(subject)
    row, skill_map = request.diagnostics.listing.rows.get(entity.key), request.diagnostics.skill_map
    return request.render(
        "skill.html",
        status=status,
        subject=subject,
        row=row and row.as_of_now(request.sea),
        row_token=row_token,
        pins=library_pins(request.sea, [skill]).of(skill) if (skill := subject.skill) else (),
        saved_examples=saved_examples(skill) if skill else (),
        mutes=mutes_of(request.sea, subject),
        state=state,
        topics={"hot": hot_topics_of(state), "cold": cold_topics_of(state)},
        revision=topics_revision(state),
        draft=draft,
        days=daily_use(entity, _DAYS),
        examples=_examples(subject),
        rivals=skill_map.rivals.get(entity.key, []) if skill_map else None,
        around=_neighbourhood(request, subject),
        line=line,
        edits=edits_of(line, request.page_number),
        text=Highlighter(request).whole(decode(line.text or b"").text),
        is_searched=bool(request.text("at")),
    )


def save_topics(request: PageRequest) -> Response:
    name, hot, cold, revision = map(request.text, ("id", "hot", "cold", "revision"))
    kept = request.fields.get("kept", [])
    try:
        gone = edit_topics(
            request.sea,
            name,
            hot=hot.splitlines(),
            cold=cold.splitlines(),
            kept=kept,
            revision=revision,
        )
    except SeaError as error:
        return show(request, UnsavedTopics(hot, cold, kept, str(error)), status_of(error))
    said = "Saved. The topics hold from the next message on."
    if removed := [each for each in gone if each not in kept]:
        said += f" Removed {quoted_series(removed, 8)}."
    if displaced := [each for each in gone if each in kept]:
        said += f" Yours took the place of SEA's {quoted_series(displaced, 8)}."
    return request.redirect("skill", Notice(said, section="topics"), id=name)


def forget_example(request: PageRequest) -> Response:
    subject = find_subject(request.sea, request.text("id"))
    example = _examples(subject).get(request.text("example"))
    if example is None:
        raise ConflictError("That example changed since the page was loaded, and was left alone.")
    forget(request.sea, subject.id, example.message)
    notice = Notice(f"Forgot {quote(example.message)}.", section="examples")
    return request.redirect("skill", notice, id=subject.id)


def _examples(subject: Subject) -> dict[str, Example]:
    """Key each by its hash: a form would change a message's line ends on the way back."""
    examples = read_examples(subject.entity)
    return {hash_text(repr(each))[:16]: each for each in reversed(examples)}


def _neighbourhood(request: PageRequest, subject: Subject) -> Neighbourhood | None:
    graph = request.diagnostics.graph
    return neighbourhood(graph, subject.skill) if graph and subject.skill else None


@dataclass(frozen=True, slots=True)
class VersionDiff:
    """A version, or the file as it is now, against the version before."""

    name: str
    previous: str | None
    when: str | None
    summary: str
    lines: tuple[str, ...]
    impact: StoredImpact | None  # if a watcher worked it out at the time


def edits_of(line: Timeline, page: int) -> Paged[VersionDiff]:
    """Return the newest first. Only this page's snapshots are read."""
    recorded = len(line.history.versions)
    is_edited = recorded > 0 and line.text is not None and line.at is None
    places = page_of(range(recorded + is_edited)[::-1], page, _VERSIONS)
    impacts = stored_impacts(line.subject.entity)
    edits = [_edit(line, place, impacts) for place in places.items]
    return Paged(edits, places.page, places.pages, places.total)


def show_impact(request: PageRequest) -> Response:
    """This routes every example of the library twice, so a skill's page does not wait for it."""
    name, new = request.text("id"), request.text("new")
    impact = impact_of(request.sea, name, request.text("old"), None if new == UNRECORDED else new)
    return request.render("impact.html", name=name, impact=impact)


def confirm_rollback(request: PageRequest, *, stale: bool = False) -> Response:
    line = versions.timeline(request.sea, request.text("id"))
    version = line.history.find(request.text("version"))
    of_files = versions.diff_files(line, UNRECORDED, version.version)
    return request.render(
        "rollback.html",
        status=409 if stale else 200,
        stale=stale,
        subject=line.subject,
        version=version,
        lines=_diff(line.text or b"", line.snapshot(version), of_files),
        seen=_revision(line),
    )


def roll_back(request: PageRequest) -> Response:
    line = versions.timeline(request.sea, request.text("id"))
    name, version = line.subject.id, line.history.find(request.text("version")).version
    if _revision(line) != request.text("seen"):
        return confirm_rollback(request, stale=True)
    done = versions.rollback(request.sea, name, version)
    request.diagnostics.relist()
    said = f"{name} has the text of {version} already."
    if done.made:
        said = f"Rolled back to {version}, as version {done.made.version}."
        said += f" The text before is kept as {done.replaced.version}." if done.replaced else ""
    return request.redirect("skill", Notice(said), id=done.skill)


def _edit(line: Timeline, place: int, impacts: dict[str, StoredImpact]) -> VersionDiff:
    recorded = line.history.versions
    version = recorded[place] if place < len(recorded) else None
    previous = recorded[place - 1] if place else None
    name = version.version if version else UNRECORDED
    summary = (version.changes or "") if version else "Edited since its last version"
    lines: tuple[str, ...] = ()
    if previous:
        try:
            after = line.snapshot(version) if version else line.text
            before = line.snapshot(previous)
            lines = _diff(before, after or b"", versions.diff_files(line, previous.version, name))
        except SeaError as error:  # a lost snapshot must not break the page
            summary = f"{summary}. {error}"
    when = version.timestamp if version else None
    return VersionDiff(
        name, previous.version if previous else None, when, summary, lines, impacts.get(name)
    )


def _revision(line: Timeline) -> str:
    return hash_of(line.text or b"") + digest_of_files(line.copy.files)


def _diff(before: bytes, after: bytes, of_files: tuple[str, ...]) -> tuple[str, ...]:
    lines = versions.diff_lines(before, after, "", "")[2:]  # the page says what is compared
    lines += of_files
    if (more := len(lines) - _LONGEST_DIFF) > 0:
        return (*lines[:_LONGEST_DIFF], f"@@ {more:,} more lines: see `sea diff` @@")
    return lines
