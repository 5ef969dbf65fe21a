import json
import stat

import pytest


@pytest.fixture
def listed(cli, write_skill):
    """Return which of the skills that are named `sea list` shows."""

    def run(*names):
        for name in names:
            write_skill(name, "Serve coffee.")
        return [each["id"] for each in json.loads(cli("list", "--json").stdout)["skills"]]

    return run


@pytest.fixture
def threshold(cli, write_skill):
    write_skill("deploy", "Release a service.")

    def run():
        done = cli("why", "deploy", "ship it", "--json")
        return json.loads(done.stdout)["fast_pass_cut"], done.stderr

    return run


def test_a_missing_file_gives_the_documented_default(threshold):
    assert threshold() == (0.6, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_settings_are_read_however_the_editor_saved_them(home, listed, encoding, line_end):
    home.ensure()
    home.config.write_bytes(f'[skills]{line_end}exclude = ["café*"]{line_end}'.encode(encoding))

    assert listed("café-noir", "cafe") == ["cafe"]


def test_no_break_spaces_from_a_web_page_count_as_spaces_outside_quotes(
    home, configure, listed, write_skill
):
    configure('[skills]\n\xa0extra_roots\xa0=\xa0["a\xa0b"]')
    write_skill("tea", "Serve tea.", root=home.root / "a\xa0b")

    assert listed() == ["tea"]


def test_one_value_stands_for_a_list_of_one(configure, listed):
    configure('[skills]\nexclude = "tea"')

    assert listed("tea", "t") == ["t"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("[routing]\ntreshold = 0.5", "threshold"),
        ("[ruoting]\nthreshold = 0.5", "routing"),
        ("threshold = 0.5", "routing.threshold"),
        ("[judge]\nmax_skills = 1", "routing.max_skills"),
    ],
)
def test_an_unknown_key_gets_a_suggestion(configure, threshold, written, meant):
    configure(written)

    used, warnings = threshold()

    assert used == 0.6
    assert f'Did you mean "{meant}"' in warnings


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
def test_a_bad_value_is_named_with_its_file(home, configure, cli, written, named):
    configure(written)

    refusal = cli("list")

    assert refusal.exit_code == 1
    assert named in refusal.stderr and str(home.config) in refusal.stderr


@pytest.mark.parametrize(("written", "on"), [("true", True), ('"true"', False), ("1", False)])
def test_agentic_memory_is_on_only_for_the_boolean(configure, cli, written, on):
    configure(f"[experimental]\nagentic_memory = {written}")

    shown = json.loads(cli("note", "add", "Paging", "Pages start at 1.", "--json").stdout)

    assert shown["written"] is not on


def test_an_original_home_is_used_until_there_is_a_new_one(user_home, monkeypatch, cli):
    def used():
        return json.loads(cli("status", "--json").stdout)["home"]

    monkeypatch.delenv("SEA_HOME")
    (user_home / ".clawdbot/skill-memory").mkdir(parents=True)
    assert used() == str(user_home / ".clawdbot")

    (user_home / ".sea").mkdir()
    assert used() == str(user_home / ".sea")


def test_a_new_home_is_private_and_keeps_its_caches_out_of_git(home, cli):
    cli("index")

    assert stat.S_IMODE(home.root.stat().st_mode) == 0o700
    assert "/cache/" in (home.root / ".gitignore").read_text()


@pytest.mark.parametrize(("holds", "mode"), [("skills", 0o700), ("someone-elses", 0o755)])
def test_a_home_made_by_hand_becomes_private_unless_it_is_shared(home, cli, holds, mode):
    (home.root / holds).mkdir(parents=True)
    home.root.chmod(0o755)

    cli("index")

    assert stat.S_IMODE(home.root.stat().st_mode) == mode


def test_a_mode_chosen_after_the_first_use_is_kept(home, cli):
    cli("index")
    home.root.chmod(0o750)

    cli("index")

    assert stat.S_IMODE(home.root.stat().st_mode) == 0o750


def test_a_home_under_an_unknown_user_is_refused_by_name(cli):
    assert "~nobody-at-all/sea" in cli("list", "--home", "~nobody-at-all/sea").stderr
