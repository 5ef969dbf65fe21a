import json
import shutil
from pathlib import Path

import pytest

from sea import Sea

BACK_OUT = "the release broke prod, back it out"
DATA = Path(__file__).resolve().parents[2] / "benchmarks/data"
MANUAL = {"disable-model-invocation": True}


@pytest.fixture
def route():
    """`Sea.route`, on the home as it is at each call."""

    def run(message, **options):
        with Sea() as sea:
            return sea.route(message, **options)

    return run


@pytest.fixture
def ranked(cli):
    """Return the JSON of `sea route --all`."""

    def run(message, *options):
        return json.loads(cli("route", "-", "--all", "--json", *options, stdin=message).stdout)

    return run


@pytest.fixture
def why(cli):
    """Return the JSON of `sea why`, with its sentences joined under "text"."""

    def run(name, message):
        told = json.loads(cli("why", name, "-", "--json", stdin=message).stdout)
        return told | {"text": "\n".join([told["summary"], *told["details"]])}

    return run


@pytest.fixture(params=["onnx", "off"])
def either_mode(request, configure):
    """Run the test with the model, and on keywords alone."""
    configure(f'[embedding]\nbackend = "{request.param}"')


@pytest.fixture
def no_model(configure):
    configure('[embedding]\nbackend = "off"')


@pytest.fixture
def perspectives(home):
    shutil.copytree(DATA / "perspectives/classic/skills", home.skills, dirs_exist_ok=True)


def names(answer):
    return [each["skill"] for each in answer["candidates"]]
