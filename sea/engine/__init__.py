"""From an event to a decision, and everything that keeps a library up to date."""

from sea.engine.engine import Engine

__all__ = ["Engine"]
