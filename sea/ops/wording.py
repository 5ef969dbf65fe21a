"""Times, mutes, pins, quotations and suggested commands, as shown to a person."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from sea.phrases import series, shortened
from sea.store.overrides import Mute, Pin
from sea.text.encoding import encodable

BROUGHT_BY: dict[str | None, str] = {
    "file": "by a file",
    "command": "by a command",
    "task": "by a to-do item",
    "pin": "by a pin",
}


@dataclass(frozen=True, slots=True)
class Fix:
    text: str
    command: str = ""  # ready to paste into a shell

    def __str__(self) -> str:
        return f"{self.text.removesuffix('.')}: {self.command}" if self.command else self.text


def command(name: str, *values: str, options: str = "") -> str:
    """Write a `sea` command in which *values* stay text, whatever they hold."""
    guard = "--" if any(value.startswith("-") for value in values) else ""
    quoted = shlex.join(values)
    parts = (options, guard, quoted) if guard else (quoted, options)
    return " ".join(filter(None, ("sea", name, *parts)))


def quote(text: str, length: int = 100) -> str:
    return f"“{shortened(encodable(text[: 20 * length]), length)}”"


def quoted_series(words: Sequence[str], most: int = 5) -> str:
    return series([quote(word) for word in words[:most]])


def local_time(moment: datetime | str | None) -> str:
    """A time that a person wrote in some other form is shown as it is."""
    try:
        parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        return f"{parsed.astimezone():%Y-%m-%d %H:%M}" if parsed else ""
    except (ValueError, OverflowError):
        return str(moment)


def ago(moment: datetime) -> str:
    import humanize  # not at the top, which `sea mute` would wait for

    return humanize.naturaltime(max(datetime.now(UTC) - moment, timedelta()))


def describe_mute(mute: Mute | None, folder: str | None = None) -> str:
    """*folder* is that of the mute's project. Leave it out for the present project."""
    if mute is None:
        return "not muted"
    place = f" in {folder or 'this project'}" if mute.project else ""
    until = f" until {local_time(mute.until)}".replace(f"{date.today()} ", "") if mute.until else ""
    reason = f" ({' '.join(mute.reason.split())})" if mute.reason else ""
    return f"muted{place}{until}{reason}"


def describe_pin(pin: Pin) -> str:
    when = "in every conversation"
    if pin.files or pin.command:
        when = f"with the files {pin.files}" if pin.files else f"with the command {pin.command}"
    return when + (" (.sea/pins.toml)" if pin.saved else " (this project)" if pin.project else "")
