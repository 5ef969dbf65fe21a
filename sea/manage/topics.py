"""A skill's topics, as a person sees and edits them."""

from __future__ import annotations

from collections.abc import Sequence

from sea.engine import Engine
from sea.manage.subjects import Subject, find_subject
from sea.store import topics
from sea.store.state import State


def state_shown(subject: Subject) -> State:
    """A skill that is not recorded yet shows the topics that it is about to be given."""
    state, skill = subject.entity.state(), subject.skill
    if skill is None or state.path:
        return state
    return topics.with_derived(state, skill.profile.hot_topics, skill.profile.cold_topics)


def edit_topics(
    workspace: Engine, name: str, *, hot: Sequence[str], cold: Sequence[str], revision: str
) -> None:
    """Replace both lists, unless they are no longer those of *revision*."""
    workspace.record()
    subject = find_subject(workspace, name)
    subject.entity.set_topics(hot=hot, cold=cold, revision=revision)
    if not workspace.record():
        workspace.store.announce([subject.id])
