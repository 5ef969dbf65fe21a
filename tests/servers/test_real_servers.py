"""A model of 135M parameters proves the protocol, and says nothing of a judge's quality."""

import json

import pytest

from sea import SeaError, score_skill
from sea.config import EmbeddingSettings
from sea.engine import Engine
from sea.models.embedder import embed_all, open_embedder
from tests.conftest import REPOSITORY
from tests.servers.llama import running_llama

pytestmark = [pytest.mark.servers, pytest.mark.timeout(900)]

MESSAGES = ("roll back the release, it broke production", "what can I cook tonight", "thanks!")


@pytest.fixture(autouse=True)
def skills(write_skill):
    write_skill("rollback", "Roll back a release that broke production to the last good version.")
    write_skill("recipes", "Suggest recipes and plan meals from what is in the fridge.")
    write_skill("sql", "Tune slow SQL queries with indexes and query plans.")


def scores():
    with Engine() as sea:
        decisions = [sea.route(message) for message in MESSAGES]
    assert {decision.mode for decision in decisions} == {"hybrid"}
    return [{each.skill: each.score for each in decision.ranked} for decision in decisions]


def assert_reads_long_files(backend, url):
    settings = EmbeddingSettings(backend=backend, url=url, model="all-minilm")
    texts = [path.read_text() for path in sorted(REPOSITORY.glob("skills/*/SKILL.md"))[:3]]
    vectors = embed_all(open_embedder(settings, download=False), [*texts, "", "日志" * 3000])
    assert [len(vector) for vector in vectors] == [384] * 5


def test_judge_gets_a_valid_verdict(ollama, backend, configure, cli):
    configure(ollama.settings("judge", backend, "smol"))
    result = cli("route", MESSAGES[0], "--judge", "--json", "--scoring=cosine", "--threshold=1")
    assert result.exit_code == 0, result.stderr
    verdicts = [each["judge"] for each in json.loads(result.stdout)["candidates"]]
    assert verdicts and all(each["inject"] == (each["score"] >= 0.7) for each in verdicts)


def test_missing_model_is_named(ollama, backend, configure):
    configure(ollama.settings("judge", backend, "smol").replace("smol", "absent"))
    with pytest.raises(SeaError, match=r'404.*"absent"'):
        score_skill("sql", MESSAGES[0])


def test_embedding_model_is_refused_as_a_judge(ollama, backend, configure):
    configure(ollama.settings("judge", backend, "all-minilm"))
    with pytest.raises(SeaError, match="400"):
        score_skill("sql", MESSAGES[0])


def test_all_minilm_scores_as_the_built_in_model_does(ollama, backend, configure):
    usual = scores()
    configure(ollama.settings("embedding", backend, "all-minilm"))
    assert scores() == [pytest.approx(each, abs=0.1) for each in usual]


def test_long_files_are_embedded(ollama, backend):
    ollama.load("all-minilm")
    assert_reads_long_files(backend, ollama.url_for(backend))


def test_llama_cpp_embeds_long_files(ollama):
    with running_llama(ollama, "all-minilm", "--embeddings") as url:
        assert_reads_long_files("openai", url)


def test_llama_cpp_judges(ollama, configure):
    with running_llama(ollama, "smol", "--chat-template", "chatml") as url:
        configure(f'[judge]\nbackend = "openai"\nurl = "{url}"\ntimeout_s = 150\n')
        assert 0 <= score_skill("rollback", MESSAGES[0]).score <= 1
