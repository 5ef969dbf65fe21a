import os
from pathlib import Path

import pytest

from sea.errors import ConflictError, LimitError, NotFoundError, StorageError
from sea.skills.paths import in_play
from sea.skills.reader import parse_skill
from sea.skills.skill import Origin

TEXT = "---\nname: menu\ndescription: Rédige le menu d’un café.\n---\n\nBody.\n"


def parse(keys="", body=""):
    text = f"---\ndescription: Do it.\n{keys}\n---\n{body}"
    return parse_skill(text.encode(), Path("folder/SKILL.md"), Origin("home"))


@pytest.mark.parametrize(
    ("data", "warned"),
    [
        (TEXT.encode("utf-8-sig"), False),
        (TEXT.replace("\n", "\r\n").encode(), False),
        (TEXT.replace("\n", "\r").encode(), False),
        (TEXT.replace("name:", "Name:").replace("description:", "DESCRIPTION:").encode(), False),
        (TEXT.encode("utf-16"), True),
        (TEXT.encode("utf-16-be"), True),
        (TEXT.encode("cp1252"), True),
    ],
    ids=range(7),
)
def test_a_skill_reads_the_same_however_it_was_saved(scan, home, write, data, warned):
    write(home.skills / "x/SKILL.md", data)
    library = scan()
    (skill,) = library.skills
    assert (skill.id, skill.description) == ("menu", "Rédige le menu d’un café.")
    assert skill.body() == "\nBody.\n"
    assert bool(library.warnings) == warned


@pytest.mark.parametrize(
    ("text", "description", "warning"),
    [
        ("# Title\n\nCount the\nstock.\n", "Count the stock.", "no front matter"),
        ("---\ndescription: ''\n---\n## A\nCount.", "Count.", "no description"),
        ("# Count the stock\n", "Count the stock", "no front matter"),
        ("---\nlicense: MIT\n---\n", "", "only its name"),
        ("---\ndescription:\n  - One.\n  - Two.\n---\n", "One. Two.", "not take as text"),
        ("---\ndescription:\n  Use when: asked.\n---\n", "Use when: asked.", "not take as text"),
        ("---\nname: [a, b]\ndescription: Count.\n---\n", "Count.", "folder's name"),
        (f"---\nname: {'n' * 300}\ndescription: Count.\n---\n", "Count.", "folder's name"),
        (
            "---\n<<<<<<< HEAD\ndescription: A.\n=======\ndescription: B.\n>>>>>>> b\n---\n",
            "B.",
            "unfinished merge",
        ),
    ],
    ids=range(9),
)
def test_a_guess_comes_with_a_warning(ask, home, write, text, description, warning):
    path = write(home.skills / "stock/SKILL.md", text)
    listed = ask("list")
    assert [(skill["id"], skill["description"]) for skill in listed["skills"]] == [
        ("stock", description)
    ]
    assert listed["warnings"][0]["path"] == str(path)
    assert warning in listed["warnings"][0]["message"]


@pytest.mark.parametrize(
    ("data", "warning"),
    [
        (" \n", "is empty"),
        ("<!-- to do -->", "no words"),
        ("../../library/a b/SKILL.md\n", "only a path"),
        ("C:\\skills\\a\\SKILL.md", "only a path"),
        ("README.md", "only a path"),
        ("shared skills/a/SKILL.md", "only a path"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "LFS"),
        (b"PK\3\4\0\0\0word/document.xml", "not plain text"),
        (TEXT + "x" * 2**21, "2 MiB"),
        ("---\nname: " + "[" * 99 + "]" * 99 + "\n---\n", "20 levels"),
    ],
    ids=range(10),
)
def test_a_file_that_is_no_skill_costs_no_other(scan, home, write, write_skill, data, warning):
    path = write(home.skills / "bad/SKILL.md", data)
    write_skill("good", "Fine.")
    library = scan()
    assert [skill.id for skill in library.skills] == ["good"]
    assert [(each.path, warning in each.message) for each in library.warnings] == [(path, True)]
    assert not library.is_gone(path)
    with pytest.raises(NotFoundError, match=warning):
        library.find("bad")


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such files")
@pytest.mark.parametrize("make", [getattr(os, "mkfifo", None), Path.mkdir, "/dev/zero"])
def test_pipes_and_devices_are_never_read(ask, home, make):
    path = home.skills / "odd/SKILL.md"
    path.parent.mkdir(parents=True)
    path.symlink_to(make) if isinstance(make, str) else make(path)
    listed = ask("list")
    assert listed["skills"] == []
    assert "a pipe, a device or a folder" in listed["warnings"][0]["message"]


def test_a_fault_in_sea_itself_costs_one_skill(scan, write_skill, monkeypatch):
    from sea.skills import reader

    build = reader.build_profile
    monkeypatch.setattr(reader, "build_profile", lambda n, *a: 1 / 0 if n == "a" else build(n, *a))
    write_skill("a", "One.")
    write_skill("b", "Two.")
    library = scan()
    assert [skill.id for skill in library.skills] == ["b"]
    assert "ZeroDivisionError" in library.warnings[0].message


def test_no_break_spaces_change_no_profile():
    body = "## When to Use\n\n- The menu is due.\n"
    assert parse(body=body.replace(" ", "\xa0")).profile.uses == ("The menu is due.",)


def test_an_id_is_one_printable_line():
    assert parse('name: "a\\e[2J\\nb"').id == "a\\x1b[2J b"


@pytest.mark.parametrize(
    ("line", "automatic"),
    [
        ("disable-model-invocation: true", False),
        ('disable-model-invocation: "True"', False),
        ("disable_model_invocation: yes", False),
        ("disable-model-invocation:true", False),
        ("hint: [a] [b]\ndisable-model-invocation: true # it sends mail", False),
        ("disable-model-invocation: false", True),
        ("disable-model-invocation: no", True),
        ("user-invocable: false", True),
    ],
)
def test_a_restriction_holds_however_it_is_spelt(line, automatic):
    assert parse(line).automatic is automatic


def test_the_codex_policy_file_makes_a_skill_manual(scan, write, write_skill, settle):
    policy = write_skill("send", "Send it.").parent / "agents/openai.yaml"
    assert scan().find("send").automatic

    write(policy, "interface:\n  note: a: b\npolicy:\n  allow_implicit_invocation: false\n")
    settle()
    assert not scan().find("send").automatic

    write(policy, "policy: {allow_implicit_invocation: true}")
    assert scan().find("send").automatic


@pytest.mark.parametrize(
    ("keys", "body", "acts"),
    [
        ("allowed-tools: Read", "", True),
        ("model: haiku", "", True),
        ("context: fork", "", True),
        ("", "Fix $ARGUMENTS now.", True),
        ("", "Branch: !`git branch`", True),
        ("", "Run ${CLAUDE_SKILL_DIR}/go.sh", True),
        ("argument-hint: file", "Open $0.", True),
        ("model: inherit\nallowed-tools:", "", False),
        ("", "It costs $5, prints `awk '{print $1}'`, and `panic!` or `todo!` stop it.", False),
    ],
)
def test_what_only_a_host_can_do_is_noticed(keys, body, acts):
    assert parse(keys, body).host_acts is acts


@pytest.mark.parametrize(
    ("written", "message", "applies"),
    [
        ("src/**/*.{ts,tsx}, docs/*.md", "fix /repo/src/ui/App.tsx.", True),
        ("src/**/*.{ts,tsx}, docs/*.md", "look at `App.ts`", True),
        ("src/**/*.{ts,tsx}, docs/*.md", "edit docs\\intro.md", True),
        ("src/**/*.{ts,tsx}, docs/*.md", "fix lib/App.tsx", False),
        ("['**/Dockerfile']", "shrink my Dockerfile", True),
        ("src/**/*.py", "请修改src/app.py文件", True),
        ("src/**/*.py", "请修改lib/工具.py文件", False),
        ("'*.ts'", "比较main.py和util.ts的区别", True),
        ("'*.tsx'", "App.tsxを直して", True),
        ("'*.md'", "説明書.mdを直して", True),
        ("文档/**", "请修改文档/说明.txt的标题", True),
        ("['**/Dockerfile']", "Dockerfile을 줄여줘", True),
        ("src/**/*.py", "src/app.py를 고쳐줘", True),
        ("infra/", "see infra/prod/main.tf", True),
        ("infra/**", "see main.tf", False),
        ("'**/*'", "anything", True),
        ("", "anything", True),
    ],
)
def test_paths_keep_a_skill_for_the_files_they_name(written, message, applies):
    assert in_play(parse(f"paths: {written}").paths, [message]) is applies


def test_a_parsed_skill_needs_no_file():
    skill = parse(body="Old words.")
    assert (skill.id, skill.body()) == ("folder", "Old words.")
    with pytest.raises(LimitError, match=r"SKILL\.md is over"):
        parse(body="x" * 2**21)


def test_a_skill_can_tell_that_its_file_has_moved_on(scan, write_skill):
    path = write_skill("a", "One.")
    skill = scan().find("a")
    write_skill("a", "Two.")
    with pytest.raises(ConflictError):
        skill.read_bytes(exact=True)
    path.unlink()
    with pytest.raises(StorageError, match="cannot be read"):
        skill.read()
