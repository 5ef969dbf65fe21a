"""How `sea watch`, `sea diff` and `sea history` show what an edit did to routing."""

from __future__ import annotations

from collections.abc import Sequence

from sea.cli.common import say
from sea.ops.impact import Shift
from sea.ops.wording import quote

_SHIFTS_SHOWN = 8


def show_impact(summary: str, rollback: str | None, shifts: Sequence[Shift] = ()) -> None:
    say(f"{summary}.", "yellow" if rollback else "")
    for shift in shifts[:_SHIFTS_SHOWN]:
        before, after = (", ".join(ids) or "no skill" for ids in (shift.before, shift.after))
        say(f"  {quote(shift.message, 70)}: {before} → {after}")
    if len(shifts) > _SHIFTS_SHOWN:
        say(f"  and {len(shifts) - _SHIFTS_SHOWN:,} more, which `sea diff --json` lists", "dim")
    if rollback:
        say(f"  Undo it with: {rollback}")
