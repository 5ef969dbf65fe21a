"""What affects a skill's routing besides its own text: mutes, pins, topics, profile, examples."""

from __future__ import annotations

from datetime import UTC, datetime

from sea.text.records import Record

DEFAULT_CALIBRATION = 0.7
DEFAULT_CONTEXT_WINDOW = 20


class Mute(Record, frozen=True):
    reason: str = ""
    until: datetime | None = None
    project: str | None = None  # a project's key; None mutes the skill everywhere

    def holds(self, project: str | None) -> bool:
        return self.project in (None, project) and (
            self.until is None or datetime.now(UTC) < self.until
        )


class Pin(Record, frozen=True):
    """Brings a skill with a file or with a command. With neither, in every conversation."""

    files: str = ""  # a glob
    command: str = ""  # its first words
    project: str | None = None  # a project's key; None holds everywhere
    saved: bool = False  # in the project's pins.toml, and not in the store


class Example(Record, frozen=True):
    """A message that a person taught: one that the skill is, or is not, wanted for."""

    message: str
    wanted: bool


class Overrides(Record, frozen=True):
    """Topics that SEA wrote itself are left out, so recording a skill changes no score."""

    mutes: tuple[Mute, ...] = ()
    calibration: float = DEFAULT_CALIBRATION
    context_window: int = DEFAULT_CONTEXT_WINDOW
    hot_topics: tuple[str, ...] = ()  # added by a person
    cold_topics: tuple[str, ...] = ()
    dropped_topics: tuple[str, ...] = ()  # SEA's own, deleted by a person
    purpose: str = ""  # from an imported profile or from enrichment, as are the next two
    uses: tuple[str, ...] = ()
    avoid: tuple[str, ...] = ()
    examples: tuple[Example, ...] = ()
    pins: tuple[Pin, ...] = ()
    saved_examples: tuple[Example, ...] = ()  # from the skill's own folder; the engine adds them

    def is_muted(self, project: str | None) -> bool:
        return any(mute.holds(project) for mute in self.mutes)


NO_OVERRIDES = Overrides()
