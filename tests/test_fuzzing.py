"""The fuzzers run outside CI. Here their targets meet their seeds, and what they once found."""

import pytest

from fuzz.targets import TARGETS
from sea.errors import LimitError
from sea.hosts.documents import without_comments
from sea.memory.passages import split_passages
from sea.memory.search import snippet_of
from sea.ops.sources import without_secrets
from sea.skills.paths import in_play
from sea.store import open_store
from sea.store.files.original import OriginalHome
from sea.store.metadata import read_examples
from sea.text.frontmatter import split_front_matter

# Each long input here once took time that grew with its square, and so far more than a test may.


@pytest.mark.parametrize("name", TARGETS)
def test_target_accepts_its_seeds(name):
    for seed in TARGETS[name].seeds:
        TARGETS[name].run(seed)


def test_a_path_pattern_of_endless_braces_covers_nothing():
    assert not in_play(["*.{py,js}" * 100_000], ["main.py"])
    assert in_play(["*.{py,js}" * 100_000, "*.{py,js}"], ["main.py"])


def test_comments_and_strings_that_never_close_are_passed_once():
    assert without_comments("1 " + "/* " * 300_000).strip() == "1"
    assert without_comments(text := "\\'" * 500_000) == text


def test_fences_by_the_thousand_do_not_each_search_the_whole_file():
    text = "---\nname: a\n" + "--\n" * 20_000 + "b: c\n" * 350_000 + "description: d\n---\n"

    with pytest.raises(LimitError):
        split_front_matter(text)


def test_an_answer_of_an_impossible_length_is_no_answer():
    TARGETS["hook_answer"].run(b"HTTP/1.1 200 OK\r\ncontent-length: " + b"3" * 5000 + b"\r\n\r\n")


def test_many_bad_examples_get_one_warning(home, caplog):
    path = home.memory / "deploy/examples.jsonl"
    path.parent.mkdir(parents=True)
    path.write_text("}\n" * 2000 + '{"message": "ship it"}\n')
    home.format_file.write_text('{"format": 2}')

    (entity,) = open_store(home).all()

    assert [each.message for each in read_examples(entity)] == ["ship it"]
    assert len(caplog.records) == 1
    assert "line 1," in caplog.text and "1,999 more" in caplog.text


@pytest.mark.parametrize(
    "odd", ['[b"bytes", 1j, ...]', " + ".join(['"a"'] * 1500)], ids=["not text", "long sum"]
)
def test_an_odd_value_in_an_old_script_costs_no_other_profile(home, odd):
    script = home.root / "scripts/sea/tier2_scorer.py"
    script.parent.mkdir(parents=True)
    script.write_text(f'SKILL_DESCRIPTIONS = {{"a": {{"x": {odd}}}, "b": {{"purpose": "Bread"}}}}')

    OriginalHome.read(home).import_profiles()

    assert "Bread" in (home.memory / "b/profile.json").read_text()


@pytest.mark.parametrize("blank", " \n")
def test_endless_blanks_make_a_passage_and_a_snippet(blank):
    passages = split_passages(f"First.{blank * 500_000}Last.")

    assert "".join(each.text for each in passages).split() == ["First.", "Last."]
    assert snippet_of(passages[0].text, set()).text == "First. Last."


def test_an_address_of_endless_colons_is_searched_for_a_password_once():
    address = "ssh://" + ":" * 500_000

    assert without_secrets(address) == address
