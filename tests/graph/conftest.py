import json
from datetime import UTC, datetime, timedelta

import pytest

from sea.engine import Engine
from sea.store.state import Caller


@pytest.fixture(autouse=True)
def no_model(configure):
    """The graph needs none."""
    configure('[embedding]\nbackend = "off"\n')


@pytest.fixture
def use(home):
    """Log an activation of each skill in turn, as the hook would."""

    def log(*names, agent=None, conversation=None, days_ago=0):
        with Engine() as sea:
            for name in names:
                sea.store.of(sea.library.find(name)).record_activation(
                    "a message",
                    score=0.9,
                    was_injected=True,
                    caller=Caller(agent=agent, conversation=conversation),
                    timestamp=datetime.now(UTC) - timedelta(days=days_ago),
                )

    return log


@pytest.fixture
def ranked(cli):
    def run(*options):
        listed = json.loads(cli("list", "--ranked", "--json", *options).stdout)["skills"]
        return {skill["id"]: skill for skill in listed}

    return run


@pytest.fixture
def related(cli):
    """Return `sea related --json`, with each neighbour's kinds of reason under "kinds"."""

    def run(name, *options):
        answer = json.loads(cli("related", name, "--json", *options).stdout)
        kinds = {each["skill"]: [r["kind"] for r in each["reasons"]] for each in answer["related"]}
        return answer | {"kinds": kinds}

    return run
