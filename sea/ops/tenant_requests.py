"""What a tenant asks for. Each change is its own, and no answer has a skill outside its --allow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from sea.engine import Engine
from sea.engine.tenant_view import Tenant
from sea.errors import LimitError, NotFoundError, did_you_mean
from sea.memory.recall import Passage, Recall
from sea.ops.teach import checked_example
from sea.routing.learning.signals import learn_from_feedback
from sea.skills.skill import Skill
from sea.store.lessons import read_signals, recall_activation
from sea.store.metadata import with_example
from sea.store.overrides import Mute, Overrides
from sea.store.state import Caller, StoredMute
from sea.store.stored import now
from sea.store.tenants import TenantDocuments, TenantState, update_state

MAX_EXAMPLE_BYTES = 1_000_000  # of all that one tenant has taught
_MUTED = Overrides(mutes=(Mute(),))


def visible_skills(engine: Engine) -> Sequence[Skill]:
    router = engine.router(embed=False)
    return [each for each in router.index.skills if not router.hides(each.key)]


def find_skill(engine: Engine, name: str) -> Skill:
    """Unlike `Library.find` this takes no path, and tells of no skill that is out of sight."""
    skills, folded = visible_skills(engine), name.casefold()
    found = [each for each in skills if each.id == name] or [
        each for each in skills if folded in map(str.casefold, (each.id, *each.aliases))
    ]
    if len(found) == 1:
        return found[0]
    hint = did_you_mean(name, (each.id for each in found or skills))
    raise NotFoundError(f'No skill has the id "{name}".{hint or " GET /api/skills lists them."}')


def teach(engine: Engine, tenant: Tenant, skill: Skill, message: str, wanted: bool | None) -> None:
    """With None for *wanted*, forget the message."""
    message = checked_example(message)

    def change(state: TenantState) -> TenantState:
        before = state.examples.get(skill.key, "").encode()
        after = with_example(before, message, wanted)
        if wanted is None and after == before:
            raise NotFoundError(f"{skill.id} was not taught that message.")
        examples = state.examples | {skill.key: after.decode()}
        if sum(len(each.encode()) for each in examples.values()) > MAX_EXAMPLE_BYTES:
            raise LimitError(
                f"A tenant's examples may have {MAX_EXAMPLE_BYTES:,} bytes. "
                'Remove some with "forget": true.'
            )
        return state.but(examples=examples)

    update_state(engine.store, tenant.name, change)


def feedback(engine: Engine, tenant: Tenant, skill: Skill, *, useful: bool) -> None:
    """Mark the tenant's last activation of *skill*."""
    documents = TenantDocuments(engine.store, tenant.name, skill.key)
    last = recall_activation(documents)
    if last is None:
        raise NotFoundError(
            f"No activation of {skill.id} is kept for you, so there is nothing to mark. "
            "POST /api/teach says what a skill is for."
        )
    marks = (each for each in read_signals(documents) if each.source == "person")
    mark = next((each.wanted for each in marks if each.message_hash == last.message_hash), None)
    router = engine.router(embed=False)
    learn_from_feedback(engine.store, router, skill, last.message_hash, useful=useful, by="person")
    if mark != useful:
        engine.store.of(skill).record_feedback(
            useful=useful,
            caller=Caller(engine.agent, engine.caller_key),
            message_hash=last.message_hash,
            by="person",
            was_useful=mark,
        )


def mute(
    engine: Engine, tenant: Tenant, skill: Skill, *, reason: str, duration: timedelta | None
) -> None:
    new = {skill.key: StoredMute(reason=reason, until=now() + duration if duration else None)}
    update_state(engine.store, tenant.name, lambda state: state.but(mutes=state.mutes | new))


def unmute(engine: Engine, tenant: Tenant, skill: Skill) -> None:
    """An admin's mute stays."""
    keys = engine.router(embed=False).copies_of(skill.key)

    def change(state: TenantState) -> TenantState:
        return state.but(mutes={key: each for key, each in state.mutes.items() if key not in keys})

    update_state(engine.store, tenant.name, change)


def recall(engine: Engine, tenant: Tenant, question: str, *, max_tokens: int) -> Recall:
    """The skills and the tenant's notes are searched apart, so that all share the skills' index."""
    router, shared = engine.router(embed=False), engine.memory()
    skills = shared.catalogue.skills
    closed = {each.key: _MUTED for each in skills if router.is_muted(each.key)}
    shared, own = shared.over(skills, closed, engine.progress), tenant.notes_if_any()
    found = shared.recall(question, max_tokens=max_tokens, only="skills" if own else None)
    passages, corrections = list(found.passages), found.corrections
    if own:
        noted = own.recall(question, max_tokens=max_tokens, only="notes")
        passages, corrections = (
            _best_within([*noted.passages, *passages], max_tokens),
            {
                **corrections,
                **noted.corrections,
            },
        )
    # A word may have been corrected to one that only a hidden skill has.
    text = " ".join(f"{each.name} {each.heading} {each.text}" for each in passages).casefold()
    corrections = {typed: word for typed, word in corrections.items() if word.casefold() in text}
    return replace(found, passages=tuple(passages), corrections=corrections)


def _best_within(passages: list[Passage], tokens: int) -> list[Passage]:
    chosen = []
    for each in sorted(passages, key=lambda each: -each.score):
        if each.tokens <= tokens:
            chosen.append(each)
            tokens -= each.tokens
    return chosen
