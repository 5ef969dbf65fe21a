import pytest

from sea import SeaError
from sea.memory import catalogue, passages

WIDGETS = """# Widgets

## Tooltip delay

A tooltip opens after 700 ms of hovering. Set `delayDuration` to change that, and never put
anything inside one that a keyboard user would need to reach.

## Dialog focus

A dialog traps the focus while it is open, and gives it back to the button that opened it once it
closes. Escape must always close it.
"""
BACKUPS = """# Backups

## Restoring

Fetch the newest dump from the bucket, load it into an empty Postgres instance with pg_restore, and
compare the row counts before you switch over. ERR_7731 means the dump is cut short.
"""


@pytest.fixture(autouse=True)
def skills(write_skill):
    return (
        write_skill("widgets", "Build accessible interface widgets.", WIDGETS),
        write_skill("backups", "Back up and restore the database.", BACKUPS),
    )


def headings(answer):
    return [each["heading"] for each in answer["passages"]]


def test_before_the_index_keywords_answer_and_say_how_far_it_is(cli, ask):
    answer = ask("recall", "tooltip delay")
    assert (answer["mode"], headings(answer)) == ("keyword", ["Widgets > Tooltip delay"])
    assert "0 of 3 passages are embedded" in cli("recall", "tooltip delay").stderr


def test_after_the_index_meaning_answers_too(cli, ask):
    assert cli("index").exit_code == 0
    answer = ask("recall", "recovering lost SQL data from a snapshot")
    assert (answer["mode"], headings(answer)) == ("hybrid", ["Backups > Restoring"])
    assert answer["indexed"] == {"embedded": 3, "total": 3}


def test_open_sea_notices_what_another_process_embedded(library, cli):
    assert library.recall("tooltip").mode == "keyword"
    cli("index")
    assert library.recall("tooltip").mode == "hybrid"


def test_only_the_changed_passage_is_embedded_again(sea, skills):
    sea.memory().index()
    before = sea.vectors.embedded
    skills[0].write_text(skills[0].read_text().replace("700 ms", "half a second"))
    sea.scan()
    sea.memory().index()
    assert sea.vectors.embedded == before + 1
    assert "half a second" in sea.recall("tooltip delay").passages[0].text
    assert list(sea.memory().catch_up()) == []


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize("question", ["how long do I knead sourdough?", "qzxv", "", "?!", "the"])
def test_question_that_nothing_answers_returns_nothing(library, cli, question, indexed):
    if indexed:
        cli("index")
    assert library.recall(question).passages == ()


@pytest.mark.parametrize("indexed", [False, True])
def test_everyday_words_are_not_bent_into_an_answer(library, cli, write_skill, indexed):
    write_skill("testing", "Write tests.", "## Cases\n\nOne way is to make a test for each case.")
    if indexed:
        cli("index")
    answer = library.recall("what is the best way to make a cake")
    assert (answer.passages, answer.corrections) == ((), {})


def test_many_skills_do_not_raise_the_bar_for_a_note(library, write_skill, write_note):
    for number in range(40):
        steps = (f"## Step {n}\n\n{f'Tune broker {number} again. ' * 8}" for n in range(30))
        write_skill(f"broker-{number}", "Tune brokers.", "\n\n".join(steps))
    write_note("gotchas/paging", "Exports must be sorted before paging", "Else pages repeat rows.")
    assert library.recall("why does the export have duplicates?").passages[0].name == "paging"


def test_error_code_is_found_though_it_means_nothing_to_the_model(library, cli):
    cli("index")
    assert library.recall("ERR_7731").passages[0].name == "backups"


def test_unknown_word_is_corrected_and_the_answer_says_so(cli, ask):
    answer = ask("recall", "tooltp")
    assert answer["corrections"] == {"tooltp": "tooltip"}
    assert headings(answer) == ["Widgets > Tooltip delay"]
    assert 'Read "tooltp" as "tooltip"' in cli("recall", "tooltp").stderr


def test_name_and_tags_weigh_more_than_the_body(library, ask, write_skill):
    write_skill("first", "One.", "Mind the canary when you ship, as the canary is slow.")
    write_skill("second", "Two.", "Ship to a few users at first.", tags=["canary"])
    assert [hit["name"] for hit in ask("search", "canary")["results"]] == ["second", "first"]
    assert "second" in [each.name for each in library.recall("canary").passages]


@pytest.mark.parametrize("budget", [200, 500, 2000])
@pytest.mark.parametrize(
    "body",
    [
        "".join(
            f"## SubCorpus {n}\n\n{f'Kafka lag grows in case {n}. ' * 45}\n\n" for n in range(20)
        ),
        "## Lag\n\n```sh\n" + "kafka --describe lag\n" * 900 + "```\n",
        "Kafka lag " + "字" * 5000,
    ],
    ids=["prose", "code", "unbroken"],
)
def test_answer_is_never_empty_nor_over_the_budget(cli, write_skill, body, budget):
    write_skill("streams", "Operate brokers.", body)
    printed = cli("recall", "kafka lag", "--max-tokens", budget).stdout
    assert "kafka" in printed.lower() and len(printed.encode()) / 4 <= budget
    assert printed.count("```") % 2 == 0


@pytest.mark.parametrize("budget", [199, 20_001])
def test_budget_out_of_range_is_wrong_usage(cli, library, budget):
    assert cli("recall", "tooltip", "--max-tokens", budget).exit_code == 2
    with pytest.raises(SeaError, match="200 to 20,000"):
        library.recall("tooltip", max_tokens=budget)


def test_only_chooses_between_skills_and_notes(ask, write_note):
    write_note("gotchas/tips", "Tooltips flicker", "A tooltip flickers in Safari.", days_old=40)

    def kinds(*options):
        return {each["kind"] for each in ask("recall", "tooltip", *options)["passages"]}

    assert (kinds(), kinds("--only", "skills")) == ({"skill", "note"}, {"skill"})
    (note,) = ask("recall", "tooltip", "--only", "notes")["passages"]
    assert note["stale"] == ["40 days old"]


def test_muted_skill_gives_no_passage(library, cli):
    assert library.recall("tooltip").passages
    cli("mute", "widgets")
    assert library.recall("tooltip").passages == ()


def test_note_answers_from_its_writing_to_its_deletion(library, write_note):
    assert library.recall("zeppelin").passages == ()
    path = write_note("context/ship", "The zeppelin", "It is moored at noon.")
    assert "noon" in library.recall("zeppelin").passages[0].text
    path.write_text(path.read_text().replace("noon", "dusk"))
    assert "dusk" in library.recall("zeppelin").passages[0].text
    path.unlink()
    assert library.recall("zeppelin").passages == ()


def test_other_projects_notes_lend_no_answer_spelling_or_statistics(ask, tmp_path, write_note):
    before = ask("recall", "tooltip dialog")
    other = tmp_path / "other"
    for number in range(5):
        write_note(f"context/{number}", "Zeppelin", "A zeppelin tooltip.", folder=other / ".memory")
    assert ask("recall", "zepelin", "--project", other)["corrections"] == {"zepelin": "zeppelin"}
    assert ask("recall", "zeppelin")["passages"] == ask("recall", "zepelin")["passages"] == []
    assert ask("search", "zepelin")["corrections"] == {}
    assert ask("search", "zep*")["total"] == 0
    assert ask("recall", "tooltip dialog") == before


def test_damaged_or_deleted_index_is_rebuilt(ask, home):
    before = ask("recall", "tooltip")
    (home.cache / "passages.sqlite").write_bytes(b"not a database" * 500)
    assert ask("recall", "tooltip") == before


def test_empty_library_answers_nothing(ask, tmp_path):
    assert ask("recall", "tooltip", "--skills", tmp_path / "user")["passages"] == []
    assert ask("search", "tool* OR NOT x", "--skills", tmp_path / "user")["results"] == []


def test_without_fts5_recall_explains_and_the_rest_works(cli, monkeypatch):
    for module in (passages, catalogue):
        monkeypatch.setattr(module, "has_fts5", lambda: False)
    for command in ("recall", "search"):
        result = cli(command, "tooltip")
        assert result.exit_code == 1 and "FTS5" in result.stderr
    assert cli("index").exit_code == cli("note", "add", "A title", "A text.").exit_code == 0
    assert "backups" in cli("route", "restore the database from a backup").stdout


@pytest.fixture
def shortlist_of_two(monkeypatch):
    def narrow():
        monkeypatch.setattr("sea.memory.catalogue.EXACT_UP_TO", 0)
        monkeypatch.setattr("sea.memory.catalogue.SHORTLIST", 2)

    return narrow


def test_a_shortlist_has_the_same_evidence_as_the_whole_corpus_has_for_it(
    sea, starter_skills, shortlist_of_two
):
    question = "production is on fire and customers are shouting"
    sea.memory().index()
    whole = sea.memory().catalogue.score(question).features
    best = sea.recall(question).passages[0]

    shortlist_of_two()

    short = sea.memory().catalogue.score(question).features
    rows = short.corpus.rows_in_whole
    assert len(short.corpus.sources) == 2
    assert short.corpus.pieces(range(len(rows))) == whole.corpus.pieces(rows)
    assert (short.words, short.absent) == (whole.words, whole.absent)
    assert short.document_bm25.max() == whole.document_bm25.max() > 0
    for name in ("cosines", "row_bm25", "coverage", "found", "subject"):
        assert getattr(short, name) == pytest.approx(getattr(whole, name)[rows], abs=1e-6)
    assert sea.recall(question).passages[0].text == best.text


def test_a_muted_skill_takes_no_place_on_the_shortlist(cli, ask, starter_skills, shortlist_of_two):
    def recalled():
        return {each["name"] for each in ask("recall", "roll back the bad deploy")["passages"]}

    cli("index")
    shortlist_of_two()
    muted = recalled()
    cli("mute", *muted)

    assert muted == {"rollback", "deploy"}
    assert recalled() and recalled().isdisjoint(muted)
