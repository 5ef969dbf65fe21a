"""`sea recall` and `sea search`."""

from __future__ import annotations

import sys

import click

from sea.cli.common import json_option, print_json, say, short_path, styled, with_sea
from sea.cli.listing import mention_starters, mention_warnings
from sea.cli.options import ProseCommand, text_or_stdin
from sea.engine import Engine
from sea.memory.catalogue import Only
from sea.memory.passages import Kind
from sea.memory.recall import DEFAULT_TOKENS, MAX_TOKENS, MIN_TOKENS
from sea.memory.search import MAX_PAGE, Filters, Hit
from sea.phrases import plural
from sea.text.encoding import printable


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
        say(
            f"{plural(results.total, 'result')}, page {page} of {results.pages}.{more}",
            "dim",
            stderr=True,
        )


def _mention_causes(sea: Engine) -> None:
    """Explain an empty result, without listing skill roots: the user may keep only notes."""
    mention_warnings(sea)
    mention_starters(sea)


def _print_hit(hit: Hit) -> None:
    title = styled(hit.name, "bold") + styled(f"  {hit.kind}  {short_path(hit.source.path)}", "dim")
    title += styled("".join(f"  ({mark})" for mark in hit.marks), "yellow")
    snippet = styled("  ")
    for text, found in hit.snippet.parts():
        # In a pipe there is no colour to show the words by.
        snippet += styled(
            f"«{text}»" if found and not sys.stdout.isatty() else text, "bold green" * found
        )
    say(title + "\n" + snippet + "\n")
