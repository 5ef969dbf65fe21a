import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st


@pytest.fixture(autouse=True)
def documents(write_skill, write_note):
    write_skill("deploy", "Ship it.", "Use a blue-green deployment, end to end.", tags=["Ops"])
    write_skill("colours", "Pick colours.", "Green goes well with blue. Café menus do not.")
    write_skill("native", "Build it.", "Compile the C++ parts before deploying.", category="build")
    write_skill("plain-c", "Old code.", "The C parts use make. 数据库迁移很慢。")
    write_note("gotchas/slow", "Slow deploys", "A deploy waits for the cache.", tags="ops, ci")


@pytest.fixture
def found(ask):
    return lambda *arguments: {each["name"] for each in ask("search", *arguments)["results"]}


@pytest.mark.parametrize(
    ("query", "matched", "names"),
    [
        ("green menus", "all", {"colours"}),
        ("menus make", "any", {"colours", "plain-c"}),
        ("compiel", "corrected", {"native"}),
        ("green mneus", "corrected", {"colours"}),
        ("blue-geren", "corrected", {"deploy"}),
        ("mneus make", "any", {"colours", "plain-c"}),
        ("colo", "corrected", {"colours"}),
        ("parts compi", "corrected", {"native"}),
        ("cake ship", "any", {"deploy"}),
        ("blue-green", "all", {"deploy"}),
        ("blue-green c++", "any", {"deploy", "native"}),
        ("c++", "all", {"native"}),
        ('"menus', "all", {"colours"}),
        ("cafe", "all", {"colours"}),
        ("数据库", "all", {"plain-c"}),
        ("慢", "all", {"plain-c"}),
        ('"end to end"', "literal", {"deploy"}),
        ('"green blue"', "literal", set()),
        ("menus AND make", "literal", set()),
        ("menus OR make", "literal", {"colours", "plain-c"}),
        ("green NOT menus", "literal", {"deploy"}),
        ("(menus OR make) AND green", "literal", {"colours"}),
        ("deploym*", "literal", {"deploy", "native", "slow"}),
        ("compiel*", "literal", set()),
        ("menus AND", "any", {"colours"}),
    ],
)
def test_query_means_what_was_typed(ask, query, matched, names):
    answer = ask("search", query)
    assert (answer["matched"], {each["name"] for each in answer["results"]}) == (matched, names)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from([*"\"()*:^-+' \0\ud800é慢", " AND ", " OR ", " NOT ", "blue"])))
def test_no_query_is_an_error(ask, parts):
    answer = ask("search", f" {''.join(parts)}")  # the space keeps a "-" from being an option
    assert len(answer["results"]) == answer["total"]


def test_filters_narrow_the_results(cli, found):
    cli("mute", "native")
    assert found("deploy", "--kind", "note") == {"slow"}
    assert found("deploy", "--tag", "ops") == {"deploy", "slow"}
    assert found("deploy", "--tag", "ops", "--tag", "ci") == {"slow"}
    assert found("deploy", "--category", "Gotcha") == {"slow"}
    assert found("deploy", "--category", "build") == found("deploy", "--muted") == {"native"}
    assert found("deploy", "--not-muted") == {"deploy", "slow"}


def test_an_empty_query_lists_what_the_filters_fit(found):
    assert found("", "--tag", "ops") == {"deploy", "slow"}
    assert found("") == set()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("compiel", "compile"), ("compi", "compile"), ("green mneus", "green menus")],
)
def test_a_typo_recalls_what_the_right_spelling_does(cli, ask, typed, meant):
    cli("index")
    answer = ask("recall", typed)
    assert answer["passages"] == ask("recall", meant)["passages"] != []
    assert list(answer["corrections"].values()) == meant.split()[-1:]


def test_a_doubtful_correction_alone_recalls_nothing(ask, write_skill):
    write_skill("books", "Close the books.", "It is important to do that each year.")
    assert [ask("recall", each)["passages"] for each in ("yeap", "unimportant")] == [[], []]


def test_pages_hold_each_result_once(ask):
    pages = [ask("search", "deploy", "--limit", 2, "--page", number) for number in (1, 2, 3)]
    assert [len(page["results"]) for page in pages] == [2, 1, 0]
    assert len({each["name"] for page in pages for each in page["results"]}) == pages[0]["total"]


def test_snippet_is_plain_text_with_the_places_of_the_words(ask, write_note):
    write_note(
        "context/long", "Long", "Filler. " * 60 + "<b>Zebras</b> 🦓 graze.\x1b[2J" + " x" * 200
    )
    (hit,) = ask("search", "zebra grazing")["results"]
    assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == ["Zebras", "graze"]
    assert len(hit["snippet"]) < 210 and "\x1b" not in hit["snippet"]


def test_snippet_shows_a_table_and_a_link_as_words(ask, write_note):
    write_note("context/zoo", "Zoo", "See [[slow]].\n\n| kind | legs |\n| - | - |\n| zebra | 4 |")
    (hit,) = ask("search", "zebra")["results"]
    assert hit["snippet"] == "Zoo See slow. kind, legs; zebra, 4;"


def test_search_by_meaning_needs_no_shared_word_and_marks_stale_notes(sea, write_note):
    write_note("gotchas/cars", "Car engine trouble", "The automobile will not start.", days_old=45)
    sea.memory().index()
    (hit,) = sea.memory().search("vehicle motor breakdown", by="meaning").hits
    assert (hit.name, hit.stale) == ("cars", ("45 days old",))
