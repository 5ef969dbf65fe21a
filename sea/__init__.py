"""SEA picks the skills that an AI agent needs, on every message."""

# Nothing is imported until it is asked for, because the hook starts anew on each message.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from sea.api import (
        Candidate,
        Decision,
        GivenSkill,
        Passage,
        Recall,
        Sea,
        Turn,
        is_muted,
        route_message,
        score_skill,
    )
    from sea.errors import SeaError
    from sea.routing.decision import ScoreResult

_HOMES = {
    "Candidate": "sea.api",
    "Decision": "sea.api",
    "GivenSkill": "sea.api",
    "Passage": "sea.api",
    "Recall": "sea.api",
    "ScoreResult": "sea.routing.decision",
    "Sea": "sea.api",
    "SeaError": "sea.errors",
    "Turn": "sea.api",
    "is_muted": "sea.api",
    "route_message": "sea.api",
    "score_skill": "sea.api",
}

__all__ = [
    "Candidate",
    "Decision",
    "GivenSkill",
    "Passage",
    "Recall",
    "ScoreResult",
    "Sea",
    "SeaError",
    "Turn",
    "is_muted",
    "route_message",
    "score_skill",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'sea' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
