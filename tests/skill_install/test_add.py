import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from sea.errors import UsageError
from sea.ops import copying, fetch
from sea.ops.sources import parse_source


class Repository:
    def __init__(self, path):
        self.path, self.url = path, path.as_uri()
        path.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments, stdin=None):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        command = ["git", *who, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=self.path, input=stdin, capture_output=True, text=True, check=True
        )
        return done.stdout.strip()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--message=change")
        return self.git("rev-parse", "HEAD")


@pytest.fixture(autouse=True)
def no_model(configure):
    configure('[embedding]\nbackend = "off"\n')


@pytest.fixture
def repository(tmp_path, write_skill):
    made = Repository(tmp_path / "collection")
    write_skill("deploy", "Release a service.", "First text.\n", root=made.path / "skills")
    made.commit()
    return made


@pytest.fixture
def folder(tmp_path, write_skill):
    made = write_skill(
        "deploy", "Release a service.", "First text.\n", root=tmp_path / "src"
    ).parent
    (made / "scripts").mkdir()
    (made / "scripts/go.sh").write_text("#!/bin/sh\n")
    (made / "scripts/go.sh").chmod(0o755)
    return made


@pytest.fixture
def add(cli):
    def run(*arguments):
        result = cli("add", *arguments, "--json")
        assert result.exit_code == 0, result.stderr
        return {each["skill"]: each for each in json.loads(result.stdout)["skills"]}

    return run


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_folder_is_copied_whole_and_its_source_recorded(add, folder, home, cli):
    added = add(folder)["deploy"]

    assert (added["outcome"], added["version"]) == ("installed", "1.0.0")
    assert files(home.skills / "deploy") == files(folder)
    assert os.access(home.skills / "deploy/scripts/go.sh", os.X_OK)
    assert json.loads(cli("related", "deploy", "--json").stdout)["metadata"]["source"] == str(
        folder
    )


def test_adding_again_updates_as_a_new_version(add, folder, home, cli, write_skill):
    add(folder)
    old = files(folder)
    assert add(folder.parent)["deploy"]["outcome"] == "unchanged"
    write_skill("deploy", "Ship containers to a cluster.", "Second text.\n", root=folder.parent)
    shutil.rmtree(folder / "scripts")

    updated = add(folder / "SKILL.md")["deploy"]

    assert (updated["outcome"], updated["version"]) == ("updated", "1.0.1")
    assert files(home.skills / "deploy") == files(folder)
    assert files(Path(updated["trashed"]["path"])) == old
    assert "cluster" in str(
        json.loads((home.memory / "deploy/state.json").read_text())["hot_topics"]
    )
    cli("remove", "--restore", "deploy")
    assert files(home.skills / "deploy") == old


def test_update_says_where_local_edits_went(add, folder, home, cli):
    add(folder)
    (home.skills / "deploy/mine.txt").write_text("my own")

    result = cli("add", folder)

    (kept,) = home.trash.rglob("mine.txt")
    assert f"edits are kept in {kept.parent}" in result.stderr


def test_nothing_is_overwritten_unasked(add, folder, home, cli, write_skill):
    mine = write_skill("deploy", "My own.", folder="ops/shipping")
    write_skill("build", "Compile.", root=folder.parent)
    before = files(home.skills)

    refused = cli("add", folder.parent, "--all")

    assert refused.exit_code == 1
    assert "--replace" in refused.stderr
    assert files(home.skills) == before
    assert add(folder, "--replace")["deploy"]["outcome"] == "replaced"
    assert files(mine.parent) == files(folder)


def test_skill_that_moved_updates_but_its_namesake_in_that_repository_does_not(
    add, repository, cli, write_skill
):
    add(repository.url)
    write_skill("deploy", "Unfold an army.", root=repository.path / "games")
    repository.commit()

    refused = cli("add", repository.url, "--path", "games")

    assert (refused.exit_code, "--replace" in refused.stderr) == (1, True)

    shutil.rmtree(repository.path / "skills")
    repository.commit()
    assert add(repository.url)["deploy"]["outcome"] == "updated"


def test_folder_of_other_skills_is_never_replaced(folder, cli, write_skill):
    other = write_skill("canary", "Mine.", folder="deploy/canary")
    assert "folder of other skills" in cli("add", folder, "--replace").stderr
    assert other.exists()


def test_source_with_several_skills_needs_a_choice(add, repository, cli, home, write_skill):
    for name in ("aws-s3", "aws-iam"):
        write_skill(name, "Cloud.", root=repository.path / "cloud")
    repository.commit()

    undecided = cli("add", repository.url)

    assert undecided.exit_code == 2
    assert "aws-iam\n  aws-s3\n  deploy" in undecided.stderr
    assert "aws-s3" in cli("add", repository.url, "--list").stdout
    assert 'Did you mean "deploy"' in cli("add", repository.url, "deplyo").stderr
    assert files(home.skills) == {}
    assert list(add(repository.url, "aws-*")) == ["aws-iam", "aws-s3"]
    assert list(add(repository.url, "--path", "skills")) == ["deploy"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_terminal_is_asked_which_skills(folder, write_skill, home):
    write_skill("build", "Compile.", root=folder.parent)
    ours, theirs = os.openpty()
    os.write(ours, b"2\n")
    command = [sys.executable, "-m", "sea", "add", folder.parent]
    subprocess.run(command, stdin=theirs, stderr=theirs, stdout=subprocess.DEVNULL, check=True)
    os.close(ours)
    os.close(theirs)

    assert [path.name for path in home.skills.iterdir()] == ["deploy"]


@pytest.mark.parametrize("ref", ["v1", "old/branch", "{commit}", "{commit:.8}"])
def test_ref_is_a_tag_a_branch_or_a_commit(add, repository, write_skill, home, ref):
    commit = repository.git("rev-parse", "HEAD")
    repository.git("tag", "--annotate", "v1", "--message=first")
    repository.git("branch", "old/branch")
    write_skill("deploy", "Release a service.", "Second text.\n", root=repository.path / "skills")
    repository.commit()
    ref = ref.format(commit=commit)

    source = add(f"{repository.url}#{ref}:skills/deploy")["deploy"]["source"]

    assert "First text" in (home.skills / "deploy/SKILL.md").read_text()
    assert source == {
        "location": repository.url,
        "path": "skills/deploy",
        "ref": ref,
        "commit": commit,
    }
    assert add(repository.path, "--ref", "main")["deploy"]["outcome"] == "updated"


def test_nameless_skill_at_the_top_is_named_for_its_repository(add, tmp_path, home):
    top = Repository(tmp_path / "pdf-tools.git")
    (top.path / "SKILL.md").write_text("---\ndescription: Split PDFs.\n---\n")
    top.commit()

    assert list(add(top.url)) == ["pdf-tools"]
    assert list(files(home.skills)) == ["pdf-tools/SKILL.md"]


def test_nothing_from_the_source_is_run(repository, cli, home, user_home, tmp_path):
    mark, skill = tmp_path / "ran", repository.path / "skills/deploy"
    (skill / ".gitattributes").write_text("* filter=mark eol=crlf\n*.md export-ignore\n")
    commit = repository.commit()
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{commit},skills/deploy/sub")
    repository.git("commit", "--message=submodule")
    hooks = repository.path / ".git/hooks"
    for name in ("post-checkout", "reference-transaction", "mark"):
        (hooks / name).write_text(f"#!/bin/sh\ntouch {mark}\n")
        (hooks / name).chmod(0o755)
    settings = f'[filter "mark"]\nsmudge = {hooks}/mark\n[core]\nhooksPath = {hooks}\n'
    repository.git("config", "uploadpack.packObjectsHook", hooks / "mark")
    (user_home / ".gitconfig").write_text(settings)

    result = cli("add", repository.url)

    assert files(home.skills / "deploy") == files(skill)
    assert "sub is a submodule" in result.stderr
    assert not mark.exists()


@pytest.mark.parametrize("by_git", [False, True])
def test_link_out_of_the_source_is_left_out(repository, cli, home, tmp_path, by_git):
    skill, private = repository.path / "skills/deploy", tmp_path / "private"
    private.mkdir()
    (private / "key").write_text("secret")
    (repository.path / "shared.md").write_text("shared")
    links = {
        "inside.md": "../../shared.md",
        "absolute": private / "key",
        "relative": "../../../private",
        "chained": "absolute",
        "config": "../../.git/config",
        "loop": "..",
        "self": "self",
    }
    for name, target in links.items():
        (skill / name).symlink_to(target)
    repository.commit()

    result = cli("add", repository.url if by_git else repository.path)

    assert sorted(path.name for path in (home.skills / "deploy").iterdir()) == [
        "SKILL.md",
        "inside.md",
    ]
    assert (home.skills / "deploy/inside.md").read_text() == "shared"
    for name in links.keys() - {"inside.md"}:
        assert f"deploy/{name} " in result.stderr


def test_skill_file_that_is_a_link_out_is_not_installed(folder, cli, tmp_path):
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/SKILL.md").symlink_to(folder / "SKILL.md")

    result = cli("add", tmp_path / "linked")

    assert result.exit_code == 1
    assert "link out of the source" in result.stderr


def test_names_in_a_source_write_nothing_outside_the_skills(add, repository, home, tmp_path):
    def tree(*entries):
        return repository.git("mktree", stdin="".join(f"{each}\n" for each in entries))

    text = "---\nname: ../../escaped\ndescription: Odd.\n---\n"
    blob = f"100644 blob {repository.git('hash-object', '-w', '--stdin', stdin=text)}"
    upward = tree(f"{blob}\tescaped")
    for _ in range(4):
        upward = tree(f"040000 tree {upward}\t..")
    top = tree(f"{blob}\tSKILL.md", f"040000 tree {upward}\t..")
    repository.git("update-ref", "HEAD", repository.git("commit-tree", top, "-m", "odd"))

    (added,) = add(repository.url).values()

    assert Path(added["path"]).parent.parent == home.skills
    assert not list(tmp_path.rglob("escaped"))


@pytest.mark.parametrize(
    ("given", "options"),
    [
        ("--upload-pack=true", {}),
        ("ext::true", {}),
        ("ssh://-oProxyCommand=true/x", {}),
        ("ftp://example.com/x.git", {}),
        ("", {}),
        ("file:///x", {"ref": "--upload-pack=true"}),
        ("file:///x", {"ref": "main:refs/heads/x"}),
        ("file:///x", {"path": "../up"}),
    ],
)
def test_source_cannot_carry_an_option_or_a_command(given, options):
    with pytest.raises(UsageError):
        parse_source(given, **options)


@pytest.mark.parametrize(
    ("given", "ref", "expected"),
    [
        ("https://example.com/o/r/tree/v2/a/b", None, ("https://example.com/o/r", "v2", "a/b")),
        (
            "https://example.com/o/r/blob/v2/a/SKILL.md",
            None,
            ("https://example.com/o/r", "v2", "a"),
        ),
        (
            "https://example.com/g/s/r/-/tree/x/y/a",
            "x/y",
            ("https://example.com/g/s/r", "x/y", "a"),
        ),
        ("https://example.com/o/r?utm=a#readme", None, ("https://example.com/o/r", None, "")),
        ("https://example.com/o/r/releases/tag/v1", None, ("https://example.com/o/r", "v1", "")),
        (
            "https://raw.githubusercontent.com/o/r/main/a/SKILL.md",
            None,
            ("https://github.com/o/r", "main", "a"),
        ),
        ("https://example.com/o/r?tab=readme#use", None, ("https://example.com/o/r", None, "")),
        ("git@example.com:o/r.git#v2", None, ("git@example.com:o/r.git", "v2", "")),
        ("https://me:token@example.com/o/r#:a", None, ("https://example.com/o/r", None, "a")),
        ("https://token@example.com/o/r", None, ("https://example.com/o/r", None, "")),
    ],
)
def test_addresses_are_read_as_people_paste_them_less_any_password(given, ref, expected):
    source = parse_source(given, ref=ref)
    assert (source.location, source.ref, source.path) == expected


@pytest.mark.parametrize("fault", ["address", "ref", "path", "objects"])
def test_failed_clone_leaves_nothing(repository, cli, home, fault):
    if fault == "objects":
        blob = repository.git("rev-parse", "HEAD:skills/deploy/SKILL.md")
        (repository.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    ending = {"address": "-gone", "ref": "#nope", "path": "#:nope"}.get(fault, "")

    result = cli("add", repository.url + ending)

    assert result.exit_code == 1
    assert repository.url in result.stderr
    assert not list(home.skills.glob("*")) + list(home.cache.glob("fetch-*"))


def test_small_repository_that_names_endless_files_is_refused(repository, cli, monkeypatch):
    monkeypatch.setattr(fetch, "_MAX_LISTING_BYTES", 10_000)
    tree = repository.git("rev-parse", "HEAD:skills")
    for _ in range(9):
        tree = repository.git(
            "mktree", stdin="".join(f"040000 tree {tree}\t{n}\n" for n in range(9))
        )
    repository.git("update-ref", "HEAD", repository.git("commit-tree", tree, "-m", "endless"))

    assert "far too long" in cli("add", repository.url).stderr


def test_folder_of_links_to_the_sources_own_skills_can_be_added(repository, add):
    (repository.path / ".claude/skills").mkdir(parents=True)
    (repository.path / ".claude/skills/deploy").symlink_to("../../skills/deploy")
    repository.commit()

    assert list(add(repository.url, "--path", ".claude/skills")) == ["deploy"]


def test_skill_past_the_limits_leaves_nothing(folder, cli, home, monkeypatch):
    monkeypatch.setattr(copying, "MAX_FILES", 2)
    assert "over 2 files" in cli("add", folder).stderr
    assert not any(home.skills.iterdir())


_KILLED_AT = """
import os, signal, sys
from sea.cli.main import main
event, word = sys.argv.pop(1), sys.argv.pop(1)
def kill(name, arguments):
    if name == event and word in str(arguments):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(kill)
main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize(
    "moment",
    [("subprocess.Popen", "cat-file"), ("shutil.copyfile", "z.txt"), ("os.rename", ".incoming")],
)
def test_killed_install_leaves_no_half_of_a_skill(repository, add, cli, home, moment):
    (repository.path / "skills/deploy/z.txt").write_text("last")
    repository.commit()

    killed = subprocess.run([sys.executable, "-c", _KILLED_AT, *moment, "add", repository.url])

    assert killed.returncode == -9
    assert json.loads(cli("list", "--json").stdout)["skills"] == []
    assert add(repository.url)["deploy"]["outcome"] == "installed"
    assert list(files(home.skills)) == list(files(repository.path / "skills"))


def test_update_that_fails_at_the_last_step_keeps_the_old_skill(
    add, folder, cli, home, monkeypatch
):
    add(folder)
    before, rename = files(home.skills), Path.rename
    (folder / "new.txt").write_text("new")

    def fail(path, target):
        if ".incoming" in path.parts:
            raise OSError(28, "No space left on device")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", fail)

    assert "No space left" in cli("add", folder).stderr
    assert files(home.skills) == before


def test_add_names_the_present_skill_that_a_new_one_overlaps(
    starter_skills, configure, write_skill, add, cli, tmp_path
):
    configure("")
    original = (starter_skills / "rollback/SKILL.md").read_text()
    fork = write_skill("undo-release", root=tmp_path / "src")
    fork.write_text(original.replace("name: rollback", "name: undo-release"))
    stranger = "Plan a vegetable garden: what to sow, when to water, and how to rotate the beds."

    result = cli("add", fork)

    assert "undo-release overlaps rollback" in result.stdout
    assert add(write_skill("garden", stranger, root=tmp_path / "src"))["garden"]["overlaps"] == []


def test_add_says_what_is_required_and_what_hides_the_new_skill(cli, write_skill, tmp_path):
    new = write_skill("deploy", "Release.", root=tmp_path / "src", requires=["build"])
    hiding = write_skill("deploy", "The project's.", root=tmp_path / "work/.claude/skills")

    result = cli("add", new)

    assert "requires what is not installed: build" in result.stdout
    assert str(hiding) in result.stderr


@pytest.fixture
def github(repository, user_home, monkeypatch):
    """Git takes github.com/acme/tools from the local repository, and can reach no other."""
    (user_home / ".gitconfig").write_text(
        f'[url "{repository.url}"]\ninsteadOf = https://github.com/acme/tools\n'
        f'[url "{repository.url}-absent/"]\ninsteadOf = https://\n'
    )
    return repository


@pytest.mark.parametrize(
    "given",
    [
        "acme/tools",
        "acme/tools#main",
        "acme/tools/skills/deploy",
        "acme/tools/tree/main/skills",
        "github.com/acme/tools",
    ],
)
def test_owner_and_repo_mean_github(add, github, given):
    source = add(given)["deploy"]["source"]
    assert (source["location"], source["path"]) == (
        "https://github.com/acme/tools",
        "skills/deploy",
    )


def test_mistyped_path_is_not_fetched_from_github(github, cli):
    Path("acme").mkdir()
    assert 'no folder or file "acme/tools"' in cli("add", "acme/tools").stderr


@pytest.mark.parametrize(
    ("ending", "ref"),
    [
        ("tree/feature/new/text", "feature/new/text"),
        ("tree/feature/new/text/skills/deploy", "feature/new/text"),
        ("blob/feature%2Fnew%2Ftext/skills/deploy/SKILL.md", "feature/new/text"),
        ("tree/refs/heads/feature/new/text/skills", "refs/heads/feature/new/text"),
        ("tree/release/2/skills/", "release/2"),
    ],
)
def test_link_to_a_branch_with_a_slash_in_its_name(add, github, write_skill, home, ending, ref):
    github.git("tag", "feature")
    github.git("switch", "--create", "feature/new/text")
    write_skill("deploy", "Release a service.", "Second text.\n", root=github.path / "skills")
    github.commit()
    github.git("tag", "release/2")
    github.git("switch", "main")

    assert add(f"https://github.com/acme/tools/{ending}")["deploy"]["source"]["ref"] == ref
    assert "Second text" in (home.skills / "deploy/SKILL.md").read_text()


NAMELESS = "---\ndescription: Split PDFs.\n---\n"


def pack(path, entries, modes=None):
    with zipfile.ZipFile(path, "w") as packed:
        for name, content in entries.items():
            info = zipfile.ZipInfo(name)
            info.external_attr = (modes or {}).get(name, 0o100644) << 16
            packed.writestr(info, content, zipfile.ZIP_DEFLATED)
    return path


@pytest.mark.parametrize(
    ("name", "prefix"),
    [("pdf.skill", ""), ("x.zip", "pdf/"), ("x.ZIP", "./main/skills/pdf/"), ("x.zip", "pdf\\")],
)
def test_archive_is_installed_with_its_run_bits(add, home, tmp_path, name, prefix):
    entries = {"SKILL.md": NAMELESS, "scripts/gö.sh": "#!/bin/sh\n", "._SKILL.md": "\0"}
    entries = {prefix + path: text for path, text in entries.items()}
    file = pack(
        tmp_path / name,
        entries | {"__MACOSX/pdf/SKILL.md": "\0"},
        {f"{prefix}scripts/gö.sh": 0o104755},
    )

    assert add(file)["pdf"]["source"]["location"] == str(file)
    assert sorted(files(home.skills)) == ["pdf/SKILL.md", "pdf/scripts/gö.sh"]
    assert (home.skills / "pdf/scripts/gö.sh").stat().st_mode & 0o7100 == 0o100
    assert not os.access(home.skills / "pdf/SKILL.md", os.X_OK)

    pack(file, {f"{prefix}SKILL.md": NAMELESS})
    assert add(file)["pdf"]["outcome"] == "updated"


def test_names_that_a_mac_packs_with_no_flag_are_read_as_utf_8(add, home, tmp_path):
    file = pack(tmp_path / "pdf.zip", {"SKILL.md": NAMELESS, "XXXXXX.md": "text"})
    file.write_bytes(file.read_bytes().replace(b"XXXXXX", "说明".encode()))

    add(file)

    assert (home.skills / "pdf/说明.md").read_text() == "text"


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "..\\escaped", "{}/escaped"])
def test_archive_with_a_path_out_of_it_is_refused(cli, home, tmp_path, name):
    file = pack(tmp_path / "pdf.zip", {"SKILL.md": NAMELESS, name.format(tmp_path): "text"})

    assert "leads out of it" in cli("add", file).stderr
    assert not list(tmp_path.rglob("escaped")) + list(home.skills.glob("*"))


def test_nothing_passes_through_a_link_in_an_archive(add, home, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "key").write_text("secret")
    entries = {
        "out": str(outside),
        "out/new": "text",
        "key": f"{outside}/key",
        "SKILL.md": NAMELESS,
    }

    add(pack(tmp_path / "pdf.zip", entries, dict.fromkeys(["out", "key"], 0o120777)))

    assert list(files(outside)) == ["key"]
    assert sorted(files(home.skills / "pdf")) == ["SKILL.md", "out/new"]


def test_archive_is_limited_by_its_unpacked_size(cli, home, tmp_path, monkeypatch):
    monkeypatch.setattr(fetch, "MAX_ZIP_BYTES", 2**20)
    file = pack(tmp_path / "pdf.zip", {"SKILL.md": NAMELESS, "zeros": bytes(2**20)})

    assert "or 1 MiB" in cli("add", file).stderr

    declared = (2**20).to_bytes(4, "little")
    file.write_bytes(file.read_bytes().replace(declared, (9).to_bytes(4, "little")))
    assert "not a sound zip file" in cli("add", file).stderr
    assert not list(home.skills.glob("*")) + list(home.cache.glob("fetch-*"))


def test_file_that_is_no_archive_is_named(cli, tmp_path):
    (tmp_path / "pdf.skill").write_text(NAMELESS)
    assert "pdf.skill is not a sound zip file" in cli("add", tmp_path / "pdf.skill").stderr


@pytest.fixture
def suite(repository, write_skill):
    """A repository that is itself a skill, with others inside."""
    (repository.path / "SKILL.md").write_text("---\nname: suite\ndescription: All.\n---\n")
    write_skill("lint", "Check style.", root=repository.path / ".claude/skills")
    write_skill("sample", "Only an example.", root=repository.path / "examples")
    repository.commit()
    return repository


def live(cli):
    return sorted(each["id"] for each in json.loads(cli("list", "--json").stdout)["skills"])


def test_skills_inside_a_skill_are_named_as_they_go_live(suite, cli, add):
    printed = cli("add", suite.url).stdout

    assert live(cli) == ["deploy", "suite"]
    assert "Installed deploy 1.0.0" in printed
    assert "in the source too: lint" in printed

    added = add(suite.url, "--all")
    assert {name: (each["outcome"], each["within"]) for name, each in added.items()} == {
        "suite": ("unchanged", None),
        "deploy": ("unchanged", "suite"),
        "lint": ("installed", None),
    }
    assert add(suite.url, "deploy")["deploy"]["outcome"] == "unchanged"


def test_skill_inside_another_can_be_taken_alone_and_is_never_there_twice(suite, cli, add, home):
    add(suite.url, "deploy")
    assert live(cli) == ["deploy"]

    add(suite.url, "suite")

    assert list(home.skills.rglob("deploy")) == [home.skills / "suite/skills/deploy"]


def test_skill_among_skills_may_have_the_name_of_material(suite, add, write_skill):
    write_skill("templates", "Make templates.", root=suite.path / "skills")

    assert add(suite.path, "--all").keys() == {"suite", "deploy", "lint", "templates"}


def test_skill_inside_another_does_not_displace_the_users_unasked(suite, cli, add, write_skill):
    mine = write_skill("deploy", "My own.")

    assert "--replace" in cli("add", suite.url).stderr
    assert live(cli) == ["deploy"]

    trashed = add(suite.url, "--replace")["deploy"]["trashed"]
    assert "My own." in Path(trashed["path"], "SKILL.md").read_text()
    assert not mine.exists()


def write_files(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    ("written", "installed"),
    [
        ("[a](../../docs/a.md#top).", "[a](_shared/docs/a.md#top)."),
        ("Read ../../docs/a.md.", "Read _shared/docs/a.md."),
        ("先读../../docs/a.md然后", "先读_shared/docs/a.md然后"),
        ("Read @../../docs/a.md", "Read @_shared/docs/a.md"),
        ("[a](/docs/a.md)", "[a](_shared/docs/a.md)"),
        ("[a](<../../docs/a b.md>)", "[a](<_shared/docs/a b.md>)"),
        ("[a](../../docs/a%20b.md)", "[a](_shared/docs/a%20b.md)"),
        ("{baseDir}/../../docs/a.md", "{baseDir}/_shared/docs/a.md"),
        ('"${CLAUDE_PLUGIN_ROOT}"/docs/a.md', '"${CLAUDE_SKILL_DIR}"/_shared/docs/a.md'),
    ],
)
def test_files_that_a_skill_refers_to_come_along(
    add, repository, write_skill, home, written, installed
):
    write_skill("deploy", "Release.", written, root=repository.path / "skills")
    onward = "Run [it](../bin/go.sh)."
    write_files(repository.path, {"docs/a.md": onward, "docs/a b.md": onward, "bin/go.sh": "true"})
    (repository.path / "bin/go.sh").chmod(0o755)
    repository.commit()

    added = add(repository.url)["deploy"]

    assert installed in (home.skills / "deploy/SKILL.md").read_text()
    document, script = (home.skills / "deploy" / name for name in added["shared_files"])
    assert document.read_text() == onward
    assert os.access(document.parent / "../bin/go.sh", os.X_OK)
    assert (script.read_text(), added["missing_files"]) == ("true", [])
    assert add(repository.url)["deploy"]["outcome"] == "unchanged"


def test_path_that_may_mean_the_users_project_is_not_rewritten(add, repository, write_skill, home):
    body = "See `docs/a.md`, edit src/main.py, import '../utils', open https://x.test/docs/b.md"
    skill = write_skill("deploy", "Release.", body, root=repository.path / "skills")
    write_files(repository.path, {"docs/a.md": "A", "docs/b.md": "B", "src/main.py": ""})

    assert add(repository.path)["deploy"]["missing_files"] == []
    assert files(home.skills / "deploy") == {"SKILL.md": skill.read_bytes(), "docs/a.md": b"A"}


def test_script_at_the_top_of_the_source_comes_along(add, repository, write_skill):
    write_skill("deploy", "Release.", "Run `sh scripts/go.sh`.", root=repository.path / "skills")
    write_files(repository.path, {"scripts/go.sh": "true"})

    assert add(repository.path)["deploy"]["shared_files"] == ["scripts/go.sh"]


def test_files_that_cannot_come_along_are_named(add, cli, repository, write_skill, home, tmp_path):
    named = ["../../.env", "../../../private.txt", "../../linked.txt", "../../lib/", "../gone.md"]
    root = repository.path / "skills"
    write_skill("deploy", "Release.", " and ".join([*named, "../build/SKILL.md"]), root=root)
    write_skill("build", "Compile.", root=root)
    script = '. "$(dirname "$0")/../../lib/x.sh"'
    write_files(repository.path, {".env": "", "lib/x.sh": "", "skills/deploy/go.sh": script})
    (tmp_path / "private.txt").write_text("secret")
    (repository.path / "linked.txt").symlink_to(tmp_path / "private.txt")

    printed = cli("add", repository.path, "deploy").stdout

    assert "../build/SKILL.md" in printed
    assert files(home.skills / "deploy") == files(root / "deploy")
    assert add(repository.path, "--all")["deploy"]["missing_files"] == [*named, "../../lib/x.sh"]


def test_killed_fetch_is_cleared_away_and_a_running_one_is_not(repository, cli, home):
    with fetch.fetched(home, parse_source(repository.url)) as running:
        (killed := home.cache / "fetch-killed/files").mkdir(parents=True)

        assert cli("add", "--starters", "deploy").exit_code == 0

        assert (killed.parent.exists(), running.root.exists()) == (False, True)
