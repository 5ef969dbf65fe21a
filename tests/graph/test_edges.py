import pytest


@pytest.mark.parametrize(
    "text",
    [
        "Then run `deploy`.",
        "Then type /deploy.",
        "Ask for $deploy next.",
        "Use the deploy skill.",
        "Use the **deploy** skill.",
        'Load the skill "deploy".',
        "See [[deploy]].",
        "For a release, see deploy.",
        "- **deploy**: for a release",
        "See [it](../deploy/SKILL.md).",
        "When it passes, run deploy.",
        "Use deploy for a release.",
        "See also: lint, deploy",
        "## Related skills\n\n- lint: for style\n- deploy - for a release",
    ],
)
def test_plain_word_that_is_marked_as_a_skill_makes_an_edge(write_skill, related, text):
    write_skill("deploy", "Release a service.")
    write_skill("audit", "Check a service.", text)

    assert related("audit")["kinds"] == {"deploy": ["names"]}
    assert related("deploy")["kinds"] == {"audit": ["named_by"]}


@pytest.mark.parametrize(
    "text",
    [
        "We deploy on Fridays.",
        "Run deploy scripts by hand, because deploy is slow.",
        "## Related\n\n- deploy times are in the wiki",
        "- **Deploy**: see deploy times.",
        "See https://example.com/code-review and /deploy/logs.",
        "A pre-code-review or code-reviewer step.",
        "```\ncode-review `deploy`\n```",
    ],
)
def test_word_that_only_looks_like_a_name_makes_none(write_skill, related, text):
    write_skill("deploy", "Release a service.")
    write_skill("code-review", "Review a change.")
    write_skill("audit", "Check a service.", text)

    assert related("audit")["kinds"] == {}


def test_skill_installed_later_gains_the_edges_that_waited_for_it(write_skill, related):
    write_skill("audit", "Check a service.", "Hand over to code-review.", requires=["pwr:power"])
    assert related("audit")["missing"] == ["pwr:power"]

    write_skill("code-review", "Review a change.")
    write_skill("pwr:power", "Find the will.")

    assert related("audit")["kinds"] == {"pwr:power": ["requires"], "code-review": ["names"]}
    assert related("audit")["missing"] == []


@pytest.mark.parametrize(
    "fields",
    [
        {"requires": "base"},
        {"requires": "other, Base"},
        {"depends_on": ["base"]},
        {"metadata": {"openclaw": {"requires": {"bins": ["gws"], "skills": ["base"]}}}},
    ],
)
def test_requirement_is_read_in_its_usual_spellings(write_skill, related, fields):
    write_skill("base", "Shared set-up.")
    write_skill("mail", "Send mail.", **fields)

    assert related("base")["kinds"] == {"mail": ["required_by"]}


def test_tools_and_files_are_listed_and_a_rare_tool_joins_its_users(write_skill, related):
    body = "Read `config/app.yaml`, not `os.path`. Run scripts/go.py and the `jq` tool.\n"
    body += "```bash\ncd x\nhelm upgrade\n```\n"
    write_skill("ship", "Ship it.", body, **{"allowed-tools": "Read Bash(git log:*) mcp__k8s__get"})
    write_skill("chart", "Make a chart.", "```sh\n$ helm create x\n```\n")

    answer = related("ship")

    assert answer["tools"] == ["Bash", "Read", "git", "helm", "jq", "mcp__k8s__get"]
    assert answer["files"] == ["config/app.yaml", "scripts/go.py"]
    assert answer["kinds"] == {"chart": ["tool"]}


def test_title_before_the_word_skill_is_a_name(write_skill, related):
    write_skill("code-review", "Review a change.")
    write_skill("audit", "Check a service.", "Start the Code Review skill.")

    assert related("audit")["kinds"] == {"code-review": ["names"]}


def test_shared_file_joins_skills_but_their_own_files_and_the_hosts_tools_do_not(
    write_skill, related
):
    own = "Read `notes.md`, then run scripts/go.py."
    ship = write_skill("ship", "Ship.", f"{own} See `ops/plan.md`.", **{"allowed-tools": "Read"})
    (ship.parent / "notes.md").touch()
    write_skill("chart", "Make a chart.", own, **{"allowed-tools": "Read"})
    write_skill("plan", "Make a plan.", "Write `ops/plan.md`.")

    assert related("ship")["kinds"] == {"plan": ["file"]}


def test_note_that_mentions_a_skill_is_its_neighbour_in_that_project_only(
    write_skill, related, tmp_path
):
    write_skill("deploy", "Release a service.")
    note = tmp_path / "work/.memory/gotchas/canary.md"
    note.parent.mkdir(parents=True)
    note.write_text("## Canary first\n\nSince May, deploy forgets it.\n")
    (tmp_path / "other").mkdir()

    assert related("deploy")["notes"] == [{"title": "Canary first", "path": str(note)}]
    assert related("deploy", "--project", tmp_path / "other")["notes"] == []

    note.write_text("## Canary first\n\nIn each deployment, and each pre-deploy.\n")
    assert related("deploy")["notes"] == []


def test_one_projects_skills_are_never_neighbours_in_another(write_skill, related, use, tmp_path):
    write_skill("deploy", "Release a service.")
    write_skill("secret-plan", "Ours.", "Use `deploy`.", root=tmp_path / "work/.claude/skills")
    use("deploy", "secret-plan", conversation="c")
    (tmp_path / "other").mkdir()

    assert related("deploy")["kinds"] == {"secret-plan": ["named_by", "used_with"]}
    elsewhere = related("deploy", "--project", tmp_path / "other")
    assert (elsewhere["kinds"], elsewhere["links"]) == ({}, 0)


def test_metadata_comes_from_the_front_matter_with_defaults(write_skill, related, cli):
    path = write_skill(
        "full",
        "Does much.",
        license="MIT",
        role="reviewer",
        triggers=["check this"],
        metadata={"version": "2.10", "author": {"name": "Ada"}, "tags": "a, b"},
        **{"allowed-tools": "Read, Bash(git log:*)"},
    )
    write_skill("bare", "Does little.")
    cli("index")

    full, bare = related("full")["metadata"], related("bare")["metadata"]

    assert full.pop("installed_at")
    assert full == {
        "version": "2.10",
        "author": "Ada",
        "license": "MIT",
        "source": "home",
        "role": "reviewer",
        "triggers": ["check this"],
        "tags": ["a", "b"],
        "permissions": ["Read", "Bash(git log:*)"],
        "path": str(path),
        "enriched": False,
    }
    assert (bare["version"], bare["role"], bare["author"]) == ("1.0.0", "utility", None)


@pytest.mark.parametrize("odd", [True, [[["x"]], None], {"skills": {"a": [False]}}, "\x1b[2J'; --"])
def test_odd_values_break_nothing(write_skill, cli, odd):
    keys = ["requires", "author", "role", "version", "permissions", "related_skills", "metadata"]
    write_skill("odd", "Strange.", **dict.fromkeys(keys, odd))

    result = cli("related", "odd")

    assert result.exit_code == 0
    assert "\x1b" not in result.stdout


def test_related_gives_a_reason_for_each_neighbour(write_skill, use, cli):
    write_skill("deploy", "Release a service.", requires=["build"])
    write_skill("build", "Compile it.")
    write_skill("rollback", "Back it out.")
    use("deploy", "rollback", conversation="1")
    use("deploy", conversation="2")

    lines = [" ".join(line.split()) for line in cli("related", "deploy").stdout.splitlines()]

    assert "build required by deploy" in lines
    assert "rollback used with deploy in 1 of 2 conversations" in lines
    assert 'Did you mean "deploy"' in cli("related", "deplyo").stderr
