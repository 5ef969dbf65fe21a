"""What became of a skill between the router's yes and the agent."""

from __future__ import annotations

from dataclasses import replace

from sea.authoring.explanation import Explanation
from sea.authoring.phrases import Fix, command
from sea.config import RoutingSettings

_FORMS = {"load": "as an order to load it", "pointer": "as a one-line pointer"}
_OBSTACLES = {
    "already_given": "this conversation was already given it",
    "budget": "there is no more room in the budget of {budget:,} tokens, or under the host's cap",
    "inject_setting": '`inject` is "pointers"',
    "deadline": "the answer came after the hook's deadline of {deadline:,} ms",
    "host_acts": "it uses features that the host acts on, which pasting it would bypass",
    "host_loads": "the message has the host load it",
    "observing": "the hook only observes",
    "paths": "it is only for certain files, and the conversation names none of them",
    "unreadable": "its file could not be read",
}


def with_delivery(
    routed: Explanation, form: str | None, cause: str | None, settings: RoutingSettings
) -> Explanation:
    """*form* and *cause* are those of `injection.Delivery`."""
    name = routed.skill
    if not routed.given:  # this message did not activate it
        summary = f"{name} is wanted for a task that goes on, or by a skill that requires it."
        routed = replace(routed, cause="carried", summary=summary, fixes=())
    if cause not in _OBSTACLES:
        return replace(routed, given=form is not None)
    if (form, cause) == ("load", "budget"):  # usual for a long skill, and nothing to fix
        detail = "It is over the budget, so the agent gets an order to load it."
        return replace(routed, given=True, details=(*routed.details, detail))
    outcome = f"reaches the agent only {_FORMS.get(form, form)}" if form else "is not injected"
    obstacle = _OBSTACLES[cause].format(
        budget=settings.budget_tokens, deadline=settings.deadline_ms
    )
    return replace(
        routed,
        cause=cause,
        given=form is not None,
        summary=f"{name} {outcome}: {obstacle}.",
        details=(routed.summary, *routed.details),
        fixes=(_remedy(name, cause),),
    )


def _remedy(name: str, cause: str) -> Fix:
    return {
        "already_given": Fix(
            "Nothing is needed. It comes again after an edit, a compaction or a new conversation."
        ),
        "budget": Fix(
            "Move a long skill's detail into files beside SKILL.md. "
            "For more pointers, raise `budget_tokens` under [routing] in config.toml."
        ),
        "deadline": Fix(
            "Raise `deadline_ms` under [routing] in config.toml, or index ahead of time.",
            "sea index",
        ),
        "host_acts": Fix(
            "To have it pasted, take `allowed-tools`, `model`, `context`, `$ARGUMENTS` "
            "and inline commands out of it."
        ),
        "host_loads": Fix("Nothing is needed: the agent gets it from the host."),
        "inject_setting": Fix('To have it pasted, set `inject` under [routing] to "all".'),
        "observing": Fix("Run `sea connect` for this host again, without --observe."),
        "paths": Fix("Name such a file, ask for the skill by name, or widen its `paths:`."),
        "unreadable": Fix("Check that the file is there, and readable.", command("status", name)),
    }[cause]
