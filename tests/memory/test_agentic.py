import pytest

from tests.memory.conftest import bundled_skills

TITLE = "Stripe sends each webhook more than once"
TEXT = "The payment handler must be idempotent. We store the event id for 30 days to spot repeats."


@pytest.fixture
def stripe(configure, write_note):
    configure("[experimental]\nagentic_memory = true")
    return write_note("gotchas/stripe", TITLE, TEXT)


@pytest.mark.parametrize(
    ("title", "text", "action"),
    [
        ("Icons come from one sprite", "Separate files were slow to load.", "create"),
        ("Check PayPal's signature", "The payment handler took a forged PayPal webhook.", "link"),
        ("Stripe webhooks arrive out of order", "The handler must compare event times.", "update"),
        (TITLE, TEXT.replace("30", "90"), "update"),
        (TITLE, TEXT.replace("must be", "must not be"), "update"),
        ("Stripe repeats webhooks", "Store the event id: the handler must be idempotent.", "skip"),
    ],
)
def test_draft_gets_a_proposal_and_is_not_written(ask, stripe, title, text, action):
    shown = ask("note", "add", title, text)
    assert (shown["written"], shown["proposal"]["action"]) == (False, action)
    assert list(stripe.parent.parent.rglob("*.md")) == [stripe]


def test_agent_may_overrule_the_proposal_and_is_told_of_broken_links(ask, stripe):
    draft = ("note", "add", TITLE, f"{TEXT} See [[stripe]] and [[nowhere]].")
    shown = ask(*draft)
    written = ask(*draft, "--apply", shown["token"])
    assert shown["broken_links"] == written["broken_links"] == ["nowhere"]
    assert written["written"] and written["links"] == [str(stripe)]


def test_update_is_applied_only_against_the_version_that_was_previewed(ask, cli, stripe):
    update = ("note", "update", "stripe", "New text.")
    shown = ask(*update)
    assert f"-{TEXT}" in shown["diff"] and "+New text." in shown["diff"]
    assert cli("note", "update", "stripe", "Unseen.", "--apply", shown["token"]).exit_code == 1
    stripe.write_text(edited := stripe.read_text() + "A person's line.\n")
    refused = cli(*update, "--apply", shown["token"])
    assert refused.exit_code == 1 and "Preview it again" in refused.stderr
    assert stripe.read_text() == edited
    assert ask(*update, "--apply", ask(*update)["token"])["text"] == "New text."


@pytest.mark.parametrize("value", ["false", '"true"', "1"])
def test_unless_the_flag_is_the_boolean_true_notes_are_plain(ask, configure, stripe, value):
    configure(f"[experimental]\nagentic_memory = {value}")
    assert ask("note", "list")["agentic_memory"] is False
    assert ask("note", "add", TITLE, TEXT, "--preview")["proposal"] is None
    assert ask("note", "add", TITLE, TEXT)["written"] is True


def test_bundled_skills_are_manual_only_and_in_no_library(ask, stripe, library, configure):
    skills = bundled_skills(library.turn("hello", conversation="a").context)
    configure("")
    skills |= bundled_skills(library.turn("hello", conversation="b").context)
    for name in ("memory", "agentic-memory"):
        assert "\ndisable-model-invocation: true\n" in skills[name]
    assert ask("list")["skills"] == []
