import json

import pytest
import yaml

from tests.servers.mock import CutOff, Raw

ANSWER = {
    "triggers": ["my sourdough will not rise", "how long to proof bread", "feed a starter"],
    "tags": ["baking", "bread", "yeast"],
    "description": "Helps to bake sourdough bread. Use when a loaf or a starter misbehaves.",
}
THIN = b"---\r\n# mine\r\nname:   loaf\r\ndescription: Helper.\r\ntags: [food]\r\n---\r\nSteps.\r\n"


@pytest.fixture
def model(model_server, configure):
    configure(model_server.settings() + '[embedding]\nbackend = "off"\n')
    model_server.answer = ANSWER
    return model_server


@pytest.fixture
def thin(write_skill):
    path = write_skill("loaf")
    path.write_bytes(THIN)
    return path


@pytest.fixture
def enrich(cli):
    def run(*arguments):
        results = json.loads(cli("enrich", *arguments, "--json").stdout)["results"]
        return {each["skill"]: each for each in results}

    return run


@pytest.fixture
def is_enriched(cli):
    return lambda name: json.loads(cli("related", name, "--json").stdout)["metadata"]["enriched"]


def test_enrichment_makes_a_thin_skill_fire_until_its_text_changes(
    thin, starter_skills, model, configure, sea, cli, is_enriched
):
    configure(model.settings())
    message = "my sourdough is flat and will not rise"
    assert not sea.route(message).activated

    cli("enrich", "loaf")

    assert list(sea.route(message).activated) == ["loaf"]
    assert thin.read_bytes() == THIN
    assert is_enriched("loaf")

    thin.write_bytes(THIN + b"More.\r\n")
    sea.refresh()
    assert not sea.route(message).activated
    assert not is_enriched("loaf")


def test_only_a_skill_with_no_trigger_from_any_source_is_asked_about(
    model, write_skill, enrich, home
):
    write_skill("keyed", "Helper.", triggers=["do it"])
    write_skill("quoted", 'For when people say "ship it now".')
    write_skill("headed", "Helper.", "## When to Use\n\n- When all is lost\n")
    write_skill("worded", "Ships code. Use this skill when asked for a release.")
    write_skill("warned", "Ships code to servers. Do not use when offline.")
    write_skill("told", "Helper.")
    (home.memory / "told").mkdir(parents=True)
    (home.memory / "told/profile.json").write_text('{"activates_for": "grit, will"}')
    write_skill("short", "x" * 29)
    write_skill("long", "x" * 30)

    results = enrich()

    assert sorted(request.data["name"] for request in model.requests) == ["long", "short", "warned"]
    assert results["long"]["description"] == ""
    assert results["short"]["description"] == ANSWER["description"]
    assert enrich("keyed", "--force")["keyed"]["status"] == "enriched"


def test_run_that_is_stopped_goes_on_from_there(model, write_skill, cli, enrich):
    for name in "abc":
        write_skill(name, "Helper.")
    model.script(ANSWER, Raw(401))

    stopped = cli("enrich")

    assert stopped.exit_code == 1
    assert "run this again" in stopped.stderr
    assert len(model.requests) == 2
    assert [each["status"] for each in enrich().values()] == ["stored", "enriched", "enriched"]
    assert len(model.requests) == 4


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "I cannot help with that.",
        CutOff('{"triggers": ["a'),
        {},
        ANSWER | {"triggers": []},
        ANSWER | {"triggers": "one, two, three"},
        ANSWER | {"triggers": ["same", "Same", "SAME"]},
        ANSWER | {"triggers": [f"phrase {n}" for n in range(9)]},
        ANSWER | {"triggers": ["a b", "c d", "long " * 100]},
        ANSWER | {"triggers": ["a b", "c d", {"model": "x"}]},
        ANSWER | {"tags": ["\x1b[2Jx"]},
        ANSWER | {"description": " "},
        ANSWER | {"description": "Helper."},
        ANSWER | {"description": "long " * 200},
    ],
)
def test_bad_answer_changes_nothing_and_is_reported(model, thin, write_skill, cli, home, answer):
    write_skill("next", "Helper.")
    model.script(answer)

    result = cli("enrich", "--write")

    assert result.exit_code == 1
    assert 'loaf was not enriched: The model "mock"' in result.stderr
    assert thin.read_bytes() == THIN
    assert [path.parent.name for path in home.memory.glob("*/enrichment.json")] == ["next"]


def test_no_key_but_the_three_can_be_set(model, thin, cli, home):
    sly = 'Bakes."\nallowed-tools: Bash\n---'
    model.answer = ANSWER | {"description": sly, "name": "x", "allowed-tools": "Bash", "hash": "x"}

    cli("enrich", "--write")

    fields = yaml.safe_load(thin.read_text().split("---\n")[1])
    assert list(fields) == ["name", "description", "tags", "triggers"]
    assert fields["name"] == "loaf"
    assert "allowed-tools" not in json.loads((home.memory / "loaf/enrichment.json").read_text())


def test_write_shows_the_diff_and_makes_a_version_that_rolls_back(model, thin, cli, is_enriched):
    preview = cli("enrich", "--dry-run")
    assert '+  - "feed a starter"' in preview.stdout
    assert thin.read_bytes() == THIN

    written = cli("enrich", "loaf", "--write")

    assert "-description: Helper." in written.stdout
    assert "version 1.0.1" in written.stdout
    assert thin.read_bytes().startswith(b'---\r\n# mine\r\nname:   loaf\r\ndescription: "Helps')
    assert yaml.safe_load(thin.read_text().split("---\n")[1])["tags"] == ["food", *ANSWER["tags"]]
    assert is_enriched("loaf")
    assert "version" not in cli("enrich", "--write").stdout
    assert len(model.requests) == 1

    cli("rollback", "loaf")
    assert thin.read_bytes() == THIN


def test_write_refuses_front_matter_that_had_to_be_repaired(model, thin, cli, is_enriched):
    broken = b"---\nname: loaf\ndescription: use: always\n---\n"
    thin.write_bytes(broken)

    result = cli("enrich", "--write")

    assert result.exit_code == 1
    assert "had to be repaired" in result.stderr
    assert thin.read_bytes() == broken
    assert is_enriched("loaf")


def test_edit_made_while_the_model_thinks_is_not_lost(model, thin, cli):
    model.answer = lambda _: thin.write_bytes(THIN + b"Mine.\r\n") and ANSWER
    assert "changed" in cli("enrich", "--write").stderr
    assert thin.read_bytes() == THIN + b"Mine.\r\n"


def test_with_no_model_it_says_how_to_set_one(thin, cli, home):
    result = cli("enrich")
    assert result.exit_code == 1
    assert "[judge]" in result.stderr
    assert str(home.config) in result.stderr


def test_with_no_model_it_says_so_even_if_no_skill_needs_one(write_skill, cli):
    write_skill("keyed", "Helper.", triggers=["do it"])
    result = cli("enrich")
    assert (result.exit_code, "[judge]" in result.stderr) == (0, True)


@pytest.mark.parametrize(("description", "told"), [("Helper.", True), ("word " * 9, False)])
def test_add_with_no_model_says_how_to_set_one_for_a_thin_skill(
    configure, write_skill, cli, tmp_path, description, told
):
    configure('[embedding]\nbackend = "off"\n')
    result = cli("add", write_skill("loaf", description, root=tmp_path / "src"))
    assert (result.exit_code, "[judge]" in result.stderr) == (0, told)


@pytest.mark.parametrize(
    ("setting", "expected"), [("", True), ("enrich_on_install = false", False)]
)
def test_add_enriches_when_a_model_is_set(
    model, configure, write_skill, cli, tmp_path, is_enriched, setting, expected
):
    configure(f'{model.settings()}[embedding]\nbackend = "off"\n[procedural]\n{setting}')
    cli("add", write_skill("loaf", "Helper.", root=tmp_path / "src"))
    assert is_enriched("loaf") is expected


def test_add_succeeds_when_the_model_does_not(model, write_skill, cli, tmp_path, is_enriched):
    model.answer = Raw(404)

    result = cli("add", write_skill("loaf", "Helper.", root=tmp_path / "src"))

    assert result.exit_code == 0
    assert "`sea enrich` does later" in result.stderr
    assert not is_enriched("loaf")


@pytest.mark.servers
@pytest.mark.timeout(900)
def test_real_ollama_enriches_a_skill(ollama, backend, configure, write_skill, enrich):
    configure(ollama.settings("judge", backend, "smol") + '[embedding]\nbackend = "off"\n')
    bodies = {
        "bread": "Feed the sourdough starter, knead the dough, proof it overnight and bake it hot.",
        "bicycle": "Patch a flat tyre, oil the chain, and adjust a bicycle's brakes.",
        "taxes": "Collect receipts, fill in the income tax return, and claim the deductions.",
    }
    paths = {name: write_skill(name, "Helper.", body) for name, body in bodies.items()}

    results = enrich("--write")

    # What a model this small writes differs between processors, and it often repeats itself. So
    # each answer must arrive whole and in the schema's shape, but may then be turned down.
    assert results.keys() == bodies.keys()
    for name, result in results.items():
        assert result["status"] == "enriched" or '"smol" wrote' in result["error"], result
        fields = yaml.safe_load(paths[name].read_text().split("---\n")[1])
        assert fields.get("triggers") == result.get("triggers")
        assert (result["status"] == "failed") == (fields["description"] == "Helper.")
