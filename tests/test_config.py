import stat

import pytest

from sea.config import load_settings
from sea.errors import ConfigError
from sea.store.files.layout import Layout
from sea.store.home import Home


def test_a_missing_file_gives_the_documented_defaults(home):
    routing = load_settings(home.config).routing

    assert (routing.threshold, routing.max_skills, routing.budget_tokens) == (0.6, 3, 2000)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_settings_are_read_however_the_editor_saved_them(home, encoding, line_end):
    home.ensure()
    home.config.write_bytes(f'[skills]{line_end}exclude = ["café*"]{line_end}'.encode(encoding))

    assert load_settings(home.config).skills.exclude == ("café*",)


def test_no_break_spaces_from_a_web_page_count_as_spaces_outside_quotes(home, configure):
    configure('[skills]\n\xa0exclude\xa0=\xa0["a\xa0b"]')

    assert load_settings(home.config).skills.exclude == ("a\xa0b",)


def test_one_value_stands_for_a_list_of_one(home, configure):
    configure('[skills]\nextra_roots = "~/more"')

    assert load_settings(home.config).skills.extra_roots == ("~/more",)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("[routing]\ntreshold = 0.5", "threshold"),
        ("[ruoting]\nthreshold = 0.5", "routing"),
        ("threshold = 0.5", "routing.threshold"),
        ("[judge]\nmax_skills = 1", "routing.max_skills"),
    ],
)
def test_an_unknown_key_gets_a_suggestion(home, configure, caplog, written, meant):
    configure(written)

    assert load_settings(home.config).routing.threshold == 0.6
    assert f'Did you mean "{meant}"' in caplog.text


@pytest.mark.parametrize(
    ("written", "named"),
    [
        ("[routing]\nthreshold = 60", "routing.threshold is 60"),
        ("[routing]\nthreshold = nan", "routing.threshold is nan"),
        ("[routing]\nthreshold = true", "routing.threshold is True"),
        ('[embedding]\nbackend = "torch"', "embedding.backend is 'torch'"),
        ("[routing]\ndeadline_ms = 99_999_999_999_999", "routing.deadline_ms is 99999999999999"),
        ("[judge]\ntimeout_s = 1e308", "judge.timeout_s is 1e+308"),
        ("[daemon]\nport = true", "daemon.port is True"),
        pytest.param("[routing]\nmax_skills = " + "1" * 5000, "not valid TOML", id="digits"),
        pytest.param("[routing]\nmax_skills = 0x" + "f" * 5000, "is too large", id="hex digits"),
        ("routing = 3", "routing is 3"),
        ("[routing]\n\nscoring = cosine", "line 3"),
    ],
)
def test_a_bad_value_is_named_with_its_file(home, configure, written, named):
    configure(written)

    with pytest.raises(ConfigError) as refusal:
        load_settings(home.config)

    assert named in str(refusal.value)
    assert str(home.config) in str(refusal.value)


@pytest.mark.parametrize(("written", "on"), [("true", True), ('"true"', False), ("1", False)])
def test_agentic_memory_is_on_only_for_the_boolean(home, configure, written, on):
    configure(f"[experimental]\nagentic_memory = {written}")

    assert load_settings(home.config).experimental.agentic_memory is on


def test_an_original_home_is_used_until_there_is_a_new_one(user_home, monkeypatch):
    monkeypatch.delenv("SEA_HOME")
    assert Layout.locate().root == user_home / ".sea"

    (user_home / ".clawdbot/skill-memory").mkdir(parents=True)
    assert Layout.locate().root == user_home / ".clawdbot"

    (user_home / ".sea").mkdir()
    assert Layout.locate().root == user_home / ".sea"


def test_a_new_home_is_private_and_keeps_its_caches_out_of_git(home):
    home.ensure()

    assert stat.S_IMODE(home.root.stat().st_mode) == 0o700
    assert "/cache/" in (home.root / ".gitignore").read_text()


@pytest.mark.parametrize(("holds", "mode"), [("skills", 0o700), ("someone-elses", 0o755)])
def test_a_home_made_by_hand_becomes_private_unless_it_is_shared(home, holds, mode):
    (home.root / holds).mkdir(parents=True)
    home.root.chmod(0o755)

    home.ensure()

    assert stat.S_IMODE(home.root.stat().st_mode) == mode


def test_a_mode_chosen_after_the_first_use_is_kept(home):
    home.ensure()
    home.root.chmod(0o750)

    home.ensure()

    assert stat.S_IMODE(home.root.stat().st_mode) == 0o750


def test_a_home_under_an_unknown_user_is_refused_by_name():
    with pytest.raises(ConfigError, match="~nobody-at-all/sea"):
        Home.locate("~nobody-at-all/sea")
