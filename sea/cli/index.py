"""`sea index`."""

from __future__ import annotations

import time

import click

from sea.cli.common import json_option, print_json, say, with_sea
from sea.cli.listing import mention_problems
from sea.engine import Engine
from sea.phrases import plural


@click.command()
@json_option
@with_sea
def index(sea: Engine, *, as_json: bool) -> None:
    """Build the index now: the skills for routing, then their passages and this project's notes.

    Only what changed is embedded, and an interrupted build resumes.
    """
    started = time.monotonic()
    mention_problems(sea)
    sea.refresh(record=True)
    sea.memory().index()
    hybrid = sea.router().index.matrix is not None
    report = {
        "skills": len(sea.library.skills),
        "embedded": sea.vectors.embedded if sea.vectors else 0,
        "model": sea.vectors.embedder.name if sea.vectors and hybrid else None,
        "mode": "hybrid" if hybrid else "keyword",
    }
    if as_json:
        print_json(report)
        return
    indexed = f"Indexed {plural(len(sea.library.skills), 'skill')}"
    seconds = f"in {time.monotonic() - started:.1f} s"
    if sea.vectors and hybrid:
        say(f"{indexed} {seconds}; {plural(sea.vectors.embedded, 'text')} needed embedding.")
    else:
        say(f"{indexed} {seconds}{', by keywords alone' if sea.library.skills else ''}.")
