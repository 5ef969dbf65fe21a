import json
from functools import cache

import numpy as np
import pytest

from sea.config import EmbeddingSettings
from sea.engine import Engine
from sea.errors import ConfigError, ModelError
from sea.models import custom_embedder, server
from sea.models.deadline import time_limit
from sea.models.embedder import embed_all, open_embedder
from sea.models.scale import BUILT_IN_COSINES, probe
from tests.servers.mock import Raw

MESSAGE = "roll back the release, it broke production"


@pytest.fixture(scope="module")
def minilm(embedder):
    return cache(embedder.embed)


@pytest.fixture(scope="module")
def crowded(minilm):
    """A model like e5, to which all texts look alike: each cosine is 0.8 + 0.2 × MiniLM's."""
    return lambda text: np.append(minilm(text), 2)


@pytest.fixture
def served(model_server, home, minilm, monkeypatch):
    monkeypatch.setattr(server, "RETRY_PAUSES_S", ())
    monkeypatch.setattr(server, "FIRST_BACKOFF_S", 0)
    model_server.embed = minilm

    def open_served(backend="openai"):
        settings = EmbeddingSettings(backend=backend, url=model_server.url_for(backend), model="m")
        return open_embedder(settings, download=False, home=home)

    return open_served


@pytest.fixture
def skills(write_skill):
    write_skill("rollback", "Roll back a release that broke production to the last good version.")
    write_skill("recipes", "Suggest recipes and plan meals from what is in the fridge.")
    write_skill("sql", "Tune slow SQL queries with indexes and query plans.")


def test_built_in_figures_are_those_of_the_probes(embedder):
    found = probe(lambda texts: embed_all(embedder, texts))
    assert found == pytest.approx(BUILT_IN_COSINES, abs=0.005)


def test_vectors_come_in_order_and_of_unit_length(served, model_server, minilm, backend):
    model_server.embed = lambda text: 7 * minilm(text)
    texts = ["one", "long " * 200, "two", "one"]
    assert np.allclose(embed_all(served(backend), texts), list(map(minilm, texts)), atol=1e-5)


def test_text_that_is_too_long_is_halved(served, model_server, minilm, backend):
    refusal = Raw(400, {"error": "the input length exceeds the context length"})
    model_server.embed = lambda text: refusal if len(text) > 150 else minilm(text)
    vectors = embed_all(served(backend), ["short", "abc " * 99 + "abcd"])
    assert np.allclose(vectors, [minilm("short"), minilm("abc " * 25)], atol=1e-5)


@pytest.mark.parametrize("vector", [[], [0, 0], [float("nan"), 1]])
def test_broken_vector_is_an_error(served, model_server, backend, vector):
    model_server.embed = lambda _: vector
    with pytest.raises(ModelError, match="finite vector"):
        served(backend).embed("hello")


def test_model_is_measured_once(served, model_server, crowded):
    model_server.embed = crowded
    scale = served().scale
    assert scale(0.8 + 0.2 * 0.5) == pytest.approx(0.5, abs=0.02)

    model_server.requests.clear()
    assert served().scale == scale
    assert len(model_server.requests) == 1


def test_model_of_another_scale_gets_the_same_scores(skills, configure, model_server, crowded):
    def scores(message):
        with Engine() as sea:
            return {each.skill: each.score for each in sea.route(message).ranked}

    messages = (MESSAGE, "what can I cook tonight", "who won the cup in 1998")
    usual = list(map(scores, messages))
    model_server.embed = crowded
    configure(model_server.settings("embedding"))
    assert list(map(scores, messages)) == [pytest.approx(each, abs=0.05) for each in usual]


def test_model_that_tells_nothing_apart_gets_a_warning(served, model_server, caplog):
    model_server.embed = lambda text: [len(text) % 7, 1]
    served().embed("hello")
    assert "not a chat model" in caplog.text


def test_other_model_under_the_same_name_gets_a_name_of_its_own(served, model_server, minilm):
    first = served().name
    model_server.embed = lambda text: minilm(text)[::-1]
    second = served().name
    model_server.embed = lambda _: Raw(500)
    while_down = served().name
    model_server.embed = minilm
    assert first == served().name != second == while_down


def test_model_swapped_under_a_running_process_is_refused(
    served, model_server, minilm, monkeypatch
):
    monkeypatch.setattr(custom_embedder, "RECHECK_S", 0)
    running = served()
    running.embed("hello")
    model_server.embed = lambda text: minilm(text)[::-1]
    with pytest.raises(ModelError, match="no longer the model"):
        running.embed("hello")


def test_hook_does_not_wait_for_a_stalled_server(served, model_server):
    running = served()
    running.embed("hello")
    model_server.embed = model_server.stall
    with time_limit(0.1), pytest.raises(ModelError, match="in time"):
        running.embed("hello")


@pytest.mark.parametrize("indexed", [False, True])
def test_routing_goes_on_with_keywords_while_the_server_is_down(
    skills, served, configure, model_server, backend, cli, indexed
):
    configure(model_server.settings("embedding", backend))
    if indexed:
        assert json.loads(cli("route", MESSAGE, "--json").stdout)["mode"] == "hybrid"
    model_server.close()

    result = cli("route", MESSAGE, "--json")

    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["mode"]) == (0, "keyword")
    assert answer["candidates"][0]["skill"] == "rollback"
    assert "Cannot reach" in result.stderr


def test_openai_backend_needs_its_server_named():
    with pytest.raises(ConfigError, match="url and model"):
        open_embedder(EmbeddingSettings(backend="openai"), download=False)


@pytest.mark.parametrize("backend", ["openai", "ollama"])
def test_spent_plan_inside_http_200_is_named_and_not_retried(
    backend, model_server, configure, skills, cli
):
    configure(model_server.settings("embedding", backend))
    model_server.embed = lambda _: Raw(body={"error": {"message": "Insufficient credits"}})

    result = cli("route", MESSAGE)

    assert "Insufficient credits" in result.stderr
    assert "rollback" in result.stdout
    assert len(model_server.requests) == 1


def test_fitted_weights_meet_no_other_encoders_vectors(
    write_skill, configure, cli, model_server, minilm
):
    """A reversed vector keeps every cosine, but means nothing to the fitted classifiers."""
    write_skill("debugging", "Use when something fails, to find the cause before fixing it.")
    write_skill("planning", "Write an implementation plan for a feature, before any code.")
    model_server.embed = lambda text: minilm(text)[::-1]
    configure(model_server.settings("embedding"))

    answer = json.loads(cli("route", "the login page is blank again", "--json").stdout)

    assert (answer["mode"], answer["activated"]) == ("hybrid", ["debugging"])
