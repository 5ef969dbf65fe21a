"""`sea recall`, `sea search` and `sea note`."""

from __future__ import annotations

import logging
import sys
from typing import Any

import click

from sea.cli.common import (
    json_option,
    print_diff,
    print_json,
    print_table,
    say,
    short_path,
    styled,
    with_sea,
)
from sea.cli.listing import mention_starters, mention_warnings
from sea.cli.options import ProseCommand, combined, shared_options, text_or_stdin
from sea.engine import Engine
from sea.memory.catalogue import Only
from sea.memory.note import CATEGORIES, Draft, Place
from sea.memory.notebook import NoteView
from sea.memory.passages import Kind
from sea.memory.proposals import NotePreview
from sea.memory.recall import DEFAULT_TOKENS, MAX_TOKENS, MIN_TOKENS, stale_remarks
from sea.memory.search import MAX_PAGE, Filters, Hit
from sea.phrases import plural
from sea.text.encoding import printable

log = logging.getLogger(__name__)
_global_option = click.option(
    "--global", "is_global", is_flag=True, help="Your own notes, which every project sees."
)
_slug_options = combined(click.argument("slug"), _global_option, json_option)
_draft_options = combined(
    click.option("--category", metavar="NAME", help=f"One of {', '.join(CATEGORIES)}."),
    click.option("--related", multiple=True, metavar="FILE", help="A file or subject; repeatable."),
    click.option("--context", metavar="TEXT", help="One sentence on where it holds."),
    click.option("--keyword", "keywords", multiple=True, metavar="WORD", help="Repeatable."),
    click.option("--tag", "tags", multiple=True, metavar="TAG", help="Repeatable."),
    click.option("--preview", is_flag=True, help="Show the change and its token; write nothing."),
    click.option("--apply", "token", metavar="TOKEN", help="Write only what that preview showed."),
    _global_option,
    json_option,
)


@click.command(cls=ProseCommand)
@click.argument("question", nargs=-1, required=True)
@click.option(
    "--max-tokens",
    type=click.IntRange(MIN_TOKENS, MAX_TOKENS),
    default=DEFAULT_TOKENS,
    show_default=True,
    metavar="N",
    help="The most that the answer may cost.",
)
@click.option("--only", type=click.Choice(["skills", "notes"]), help="Leave out the other kind.")
@json_option
@with_sea
def recall(
    sea: Engine, question: tuple[str, ...], max_tokens: int, only: Only | None, as_json: bool
) -> None:
    """Get the passages of skills and notes that answer QUESTION (or -, for stdin)."""
    memory = sea.notes if only == "notes" else sea.memory()
    answer = memory.recall(text_or_stdin(" ".join(question)), max_tokens=max_tokens, only=only)
    for remark in answer.remarks:
        say(remark, "dim", stderr=True)
    if not answer.passages:
        _mention_causes(sea)
    if as_json:
        print_json(answer.to_dict())
        return
    for passage in answer.passages:
        say(passage.caption, "bold cyan")
        click.echo(f"{printable(passage.text)}\n")  # `say` would turn a Makefile's tabs to spaces


@click.command(cls=ProseCommand)
@click.argument("query", nargs=-1, required=True)
@click.option("--kind", type=click.Choice(["skill", "note"]), help="Only skills, or only notes.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only with this tag.")
@click.option("--category", metavar="NAME", help="Only in this category, such as gotchas.")
@click.option("--muted/--not-muted", default=None, help="Only muted skills, or none of them.")
@click.option("--page", type=click.IntRange(1), default=1, metavar="N", help="Counted from 1.")
@click.option(
    "--limit",
    type=click.IntRange(1, MAX_PAGE),
    default=10,
    show_default=True,
    metavar="N",
    help="Results on a page.",
)
@json_option
@with_sea
def search(
    sea: Engine,
    query: tuple[str, ...],
    kind: Kind | None,
    tags: tuple[str, ...],
    category: str | None,
    muted: bool | None,
    page: int,
    limit: int,
    as_json: bool,
) -> None:
    """Find skills and notes by their words.

    All words must match, with typos corrected and beginnings completed; failing that, any. A QUERY
    with "quotes", AND, OR, NOT or prefix* is taken as it is written.
    """
    filters = Filters(kind=kind, tags=tags, category=category, muted=muted)
    memory = sea.notes if filters.kind == "note" else sea.memory()
    results = memory.search(" ".join(query), filters, page=page, limit=limit)
    if as_json:
        print_json(results.to_dict())
        return
    for remark in results.remarks:
        say(remark, "dim", stderr=True)
    if not results.total:
        _mention_causes(sea)
    for hit in results.hits:
        _print_hit(hit)
    if results.total:
        more = f" The next: --page {page + 1}" * (page < results.pages)
        count = plural(results.total, "result")
        say(f"{count}, page {page} of {results.pages}.{more}", "dim", stderr=True)


def _mention_causes(sea: Engine) -> None:
    """Explain an empty result, without listing skill roots: the user may keep only notes."""
    mention_warnings(sea)
    mention_starters(sea)


def _print_hit(hit: Hit) -> None:
    title = styled(hit.name, "bold") + styled(f"  {hit.kind}  {short_path(hit.source.path)}", "dim")
    title += styled("".join(f"  ({mark})" for mark in hit.marks), "yellow")
    snippet = styled("  ")
    for text, found in hit.snippet.parts():
        needs_marks = found and not sys.stdout.isatty()  # a pipe has no colour
        snippet += styled(f"«{text}»" if needs_marks else text, "bold green" * found)
    say(title + "\n" + snippet + "\n")


@click.group()
@shared_options
def note() -> None:
    """Write and read the project's notes, in .memory/, or with --global your own."""


@note.command(cls=ProseCommand)
@click.argument("title")
@click.argument("text")
@click.option("--slug", metavar="NAME", help="The file's name.  [default: from the title]")
@_draft_options
@with_sea
def add(sea: Engine, /, **given: Any) -> None:
    """Write down one finding. With - for TEXT, it is read from stdin."""
    _write(sea, None, **given)


@note.command(cls=ProseCommand)
@click.argument("name", metavar="SLUG")
@click.argument("text", required=False)
@click.option("--append", is_flag=True, help="Add TEXT to the note, and keep what it says.")
@click.option("--title", metavar="TEXT", help="A new title. The slug stays.")
@_draft_options
@with_sea
def update(sea: Engine, /, name: str, **given: Any) -> None:
    """Change a note. A list that is given replaces the old one, and "" empties it."""
    _write(sea, name, **given)


@note.command()
@_slug_options
@with_sea
def show(sea: Engine, slug: str, is_global: bool, as_json: bool) -> None:
    """Print a note, with its links and the notes that link to it."""
    notebook = sea.notes.notebook
    view = notebook.view(notebook.find(slug, "global" if is_global else None))
    for warning in view.note.warnings:
        log.warning("%s %s", view.note.path, warning)
    if as_json:
        print_json(view.to_dict())
        return
    say(view.note.title, "bold")
    print_table(("", ""), [(styled(label, "dim"), value) for label, value in view.facts.items()])
    click.echo(f"\n{printable(view.note.text)}")
    if view.stale:
        say(f"\nIf it still holds: {notebook.confirm_command(view.note)}", "dim", stderr=True)


@note.command("list")
@click.option("--category", metavar="NAME", help="Only in this category.")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="Only with this tag.")
@click.option("--stale", is_flag=True, help="Only those that may be out of date.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="Only the newest N.")
@_global_option
@json_option
@with_sea
def list_notes(
    sea: Engine,
    category: str | None,
    tags: tuple[str, ...],
    stale: bool,
    limit: int | None,
    is_global: bool,
    as_json: bool,
) -> None:
    """List the notes, newest first, and report broken links."""
    memory = sea.notes
    notebook = memory.notebook
    category = category and Draft(category=category).category_or("context")
    filters = Filters(tags=tags, category=category)
    notes = sorted(notebook.notes(), key=lambda each: each.written, reverse=True)
    wanted = (
        n for n in notes if filters.admit(n, False) and (n.place == "global" or not is_global)
    )
    views = [view for view in map(notebook.view, wanted) if view.stale or not stale][:limit]
    problems = notebook.problems()
    if as_json:
        print_json(
            {
                "notes": [view.to_dict(text=False) for view in views],
                "warnings": [{"path": path, "message": message} for path, message in problems],
                "agentic_memory": memory.is_agentic,
            }
        )
        return
    if views:
        print_table(("note", "category", "written", "title", ""), map(_row, views))
    else:
        first = 'There are no notes yet. Write one: sea note add "TITLE" "TEXT"'
        say("No note fits." if notes else first, stderr=True)
    for path, message in problems:
        log.warning("%s %s", short_path(path), message)
    for view in views:
        _report_links(view)


@note.command()
@_slug_options
@with_sea
def confirm(sea: Engine, slug: str, is_global: bool, as_json: bool) -> None:
    """Mark a note as still true, with today's date."""
    confirmed = sea.notes.writer(_place(is_global)).confirm(slug)
    _report(sea.notes.notebook.view(confirmed), "Confirmed", as_json)


@note.command()
@_slug_options
@with_sea
def delete(sea: Engine, slug: str, is_global: bool, as_json: bool) -> None:
    """Move a note to the trash."""
    notebook = sea.notes.notebook
    linking = notebook.links().backlinks(notebook.find(slug, _place(is_global)))
    deleted, kept = sea.notes.writer(_place(is_global)).delete(slug)
    for other in linking:
        log.warning("%s still links to it.", short_path(other.path))
    if as_json:
        print_json({"slug": deleted.slug, "path": deleted.path, "kept_at": kept})
    else:
        undo = f"sea note restore {deleted.slug}{' --global' * is_global}"
        say(f"Deleted {short_path(deleted.path)}. To undo: {undo}")


@note.command()
@_slug_options
@with_sea
def restore(sea: Engine, slug: str, is_global: bool, as_json: bool) -> None:
    """Bring back a note as it was before it was last changed or deleted."""
    restored = sea.notes.writer(_place(is_global)).restore(slug)
    _report(sea.notes.notebook.view(restored), "Restored", as_json)


def _place(is_global: bool) -> Place:
    return "global" if is_global else "project"


def _write(
    sea: Engine,
    name: str | None,
    *,
    text: str | None,
    preview: bool,
    token: str | None,
    is_global: bool,
    as_json: bool,
    **parts: Any,
) -> None:
    for key in ("related", "keywords", "tags"):
        parts[key] = [item for each in parts[key] for item in each.split(",")] or None
    draft = Draft(text=text and text_or_stdin(text), source=sea.agent, **parts)
    result = sea.notes.write(draft, name, place=_place(is_global), preview=preview, token=token)
    if not isinstance(result, NotePreview):
        _report(result, "Wrote" if name is None else "Updated", as_json)
    elif as_json:
        print_json(result.to_dict())
    else:
        print_diff(result.edit.diff.splitlines())
        say("\n".join(["", *result.remarks]))
        without = ", without --preview" * preview
        say(f"Nothing is written yet. Repeat the command with --apply {result.edit.token}{without}")


def _report(view: NoteView, done: str, as_json: bool) -> None:
    _report_links(view)
    if as_json:
        print_json({"written": True} | view.to_dict())
    else:
        say(f"{done} {short_path(view.note.path)}")


def _report_links(view: NoteView) -> None:
    for name in view.broken_links:
        log.warning("%s links to [[%s]], which is no note.", short_path(view.note.path), name)


def _row(view: NoteView) -> tuple[object, ...]:
    note = view.note
    stale = "".join(stale_remarks(view.stale))
    name = note.slug + " (global)" * (note.place == "global")
    return styled(name, "bold"), note.category, note.written, note.summary, styled(stale, "yellow")
