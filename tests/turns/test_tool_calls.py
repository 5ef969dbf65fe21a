"""What the agent's own work brings: files, commands and to-do items."""

import json
import os
import subprocess

import pytest

from sea import Sea, SeaError
from sea.models.bundle import default_bundle
from sea.models.stages import stage_model
from tests.helpers import files_holding

SKILLS = {
    "commit": "Write a good git commit message. Use when committing changes.",
    "create-pr": "Open a pull request with a clear title and summary. Use when a branch is ready.",
    "debugging": "Find the root cause of a bug or a failing test before you change any code.",
    "schema-changes": "Write and run database schema migrations safely, with a way to roll back.",
    "shipping": "Checklist for deploying to production: roll-out, monitoring and rollback.",
    "vercel-deploy": "Deploy a web app to Vercel with its CLI, as a preview or to production.",
    "xlsx": "Read, edit and create Excel spreadsheets (.xlsx), with formulas and charts.",
    "protobuf-style": "Our naming rules for messages. Use when editing .proto files.",
    "churn-model": "Estimate customer churn from sign-up data. Saves its results to a .csv file.",
    "python-style": "Conventions for .py files. Use when editing Python code.",
}


@pytest.fixture(autouse=True)
def skills(write_skill):
    for name, description in SKILLS.items():
        write_skill(name, description, f"STEPS OF {name}")
    write_skill("handlers", "Our rules for handlers.", "HANDLERS", paths="src/api/**/*.ts")


@pytest.fixture
def call(hooks):
    def send(**fields):
        return hooks.say("", event="tool", **fields)["activated"]

    return send


@pytest.fixture
def first(call):
    """What each of some events brings to a conversation of its own."""

    def send(name, values, **fields):
        return {
            e: call(conversation=e, **{name: [e] if name == "paths" else e}, **fields)
            for e in values
        }

    return send


def test_commands_bring_the_skill_for_their_stage(first):
    wanted = {
        "git add src/export.py": ["commit"],
        "cd api && GIT_TRACE=1 git -C ../web add -A; git status": ["commit"],
        "bash -lc 'git push -u origin fix/export 2>&1 | tail -3'": ["create-pr"],
        "git push origin tags-page": ["create-pr"],
        "uv run alembic upgrade head": ["schema-changes"],
        "sudo ./scripts/deploy.sh production": ["shipping"],
        "ansible-playbook site.yml": ["shipping"],
        "npx vercel --prod": ["vercel-deploy"],
        "git add . && git commit -m 'deploy it' && git push -u origin x": ["commit", "create-pr"],
    }
    assert {key: sorted(found) for key, found in first("command", wanted).items()} == wanted


def test_reading_and_quoted_text_bring_nothing(first):
    commands = [
        "git status && git diff --cached && git log --oneline -5",
        "ls migrations; cat scripts/deploy.sh; rg 'git commit' .",
        "find . -name '*.xlsx'",
        "echo 'git add . && git push -u origin x'",
        "cat > notes.md <<'EOF'\ngit add .\nalembic upgrade head\nEOF",
        "kubectl get deployments",
        "git checkout deploy",
        "git push --help",
        "git add --dry-run . && git push -n origin topic",
        "terraform plan; ansible-playbook site.yml --check; fly help deploy",
        "mix deps.get",
        "git push origin main",
        'echo "unclosed; git add .',
    ]
    assert first("command", commands) == {each: [] for each in commands}


def test_a_bare_push_is_a_sure_sign_only_from_a_new_branch(hooks, call):
    assert call(command="git pull --rebase && git push") == []
    doubtful = hooks.say("", event="tool", command="git push", conversation="other")
    assert doubtful["activated"] == ["create-pr"]
    assert "STEPS" not in doubtful["context"]
    assert call(command="git switch -c fix/export") == []
    assert "STEPS OF create-pr" in hooks.say("", event="tool", command="git push")["context"]


def test_a_bare_push_from_the_default_branch_brings_nothing(tmp_path):
    def git(*arguments):
        subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *arguments], check=True)

    origin, clone = tmp_path / "origin", tmp_path / "clone"
    git("init", "-q", origin)
    git("-C", origin, "commit", "-q", "--allow-empty", "-m", "Start")
    git("clone", "-q", origin, clone)
    with Sea(project=clone) as sea:
        assert not sea.turn(event="tool", command="git push").activated
        git("-C", clone, "switch", "-qc", "topic")
        assert list(sea.turn(event="tool", command="git push").activated) == ["create-pr"]


def test_a_failure_follows_its_conversation_to_another_process(home):
    failure = {"event": "tool", "command": "pytest zebra.py", "failed": True, "conversation": "c"}
    with Sea() as one, Sea() as other:
        assert not one.turn(**failure).activated
        assert list(other.turn(**failure).activated) == ["debugging"]
    assert not files_holding(home.root, "zebra")


def test_two_hooks_count_a_failure_once(hooks):
    def fail(call_id):
        event = {"hook_event_name": "PostToolUseFailure", "tool_use_id": call_id}
        return hooks.prompt(
            "claude-code", **event, tool_name="Bash", tool_input={"command": "pytest"}
        )

    assert fail("first") == fail("first") == ""
    assert "debugging" in fail("second")


@pytest.mark.parametrize(
    ("replaces", "name", "description", "event"),
    [
        ("create-pr", "pr", "Create a PR.", {"command": "git push -u origin feat"}),
        ("shipping", "k8s-deploy", "Deploy to Kubernetes.", {"command": "kubectl apply -f k8s/"}),
        (
            "schema-changes",
            "safe-schema",
            "Zero-downtime Postgres schema changes. Use when adding columns or indexes.",
            {"command": "alembic upgrade head"},
        ),
        ("xlsx", "spreadsheets", "Work with spreadsheets and charts.", {"paths": ["q3.xlsx"]}),
        ("xlsx", "tabular", "Reads and writes XLSX workbooks.", {"paths": ["q3.xlsx"]}),
        ("xlsx", "ocr", "OCR scanned PDF documents.", {"paths": ["w9.pdf"]}),
        ("xlsx", "infra", "Write and review Terraform (.tf) modules.", {"paths": ["main.tf"]}),
        ("xlsx", "meshes", "Repair STL files for printing.", {"paths": ["gear.stl"]}),
        ("xlsx", "ebooks", "Anything to do with .epub books.", {"paths": ["a.epub"]}),
        ("xlsx", "decks", "Build PowerPoint decks and edit old ones.", {"paths": ["a.pptx"]}),
        ("xlsx", "pdf-forms", "Fill in PDF forms.", {"paths": ["w9.pdf"]}),
    ],
)
def test_a_skill_is_found_in_other_words(
    call, home, write_skill, replaces, name, description, event
):
    (home.skills / replaces / "SKILL.md").unlink()
    write_skill(name, description)
    assert call(**event) == [name]


def test_a_skill_for_hosted_spreadsheets_is_not_for_files(call, home, write_skill):
    (home.skills / "xlsx/SKILL.md").unlink()
    write_skill("sheets", "Google Sheets: read and write spreadsheets.")
    assert call(paths=["q3.xlsx"]) == []


def test_a_type_is_claimed_in_any_ordinary_wording(first, call, write_skill):
    claims = {
        "Dockerfile.prod": ("docker-helper", "Debug builds. Use when asked to fix a Dockerfile."),
        "ci/Jenkinsfile": ("builds", "Keep CI fast. Use when writing or reviewing a Jenkinsfile."),
        "Makefile": ("targets", "Create short Makefiles."),
        "part.dxf": ("cad", "Measure, clean up and convert AutoCAD drawings (DXF, DWG)."),
        "film.srt": ("timing", "Translate SRT subtitles and keep their timing."),
        "film.vtt": ("cues", "Our style for captions. Applies to all .vtt files."),
        "a.cram": ("reads", "View and understand SAM/BAM/CRAM alignment files."),
    }
    for name, description in claims.values():
        write_skill(name, description)
    write_skill("bios", "Edit user profiles.")
    write_skill("endpoints", "Review PATCH requests and API endpoints.")
    wanted = {path: [name] for path, (name, _) in claims.items()}
    wanted |= {"Dockerfile.md": [], "makefile.py": [], "src/Profile": [], "a.patch": []}

    assert first("paths", wanted) == wanted
    assert call(command="./show config.api") == []


def test_a_file_counts_where_an_inline_script_opens_it(first):
    wanted = {
        "python3 -c \"import pandas; print(pandas.read_excel('q3.xlsx'))\"": ["xlsx"],
        "uv run python - <<'EOF'\npath = \"my data/q3.xlsx\"\nEOF": ["xlsx"],
        "python3 -c 'print(report.xlsx, 1)'": [],
        "cat > a.py <<'EOF'\nopen('q3.xlsx')\nEOF": [],
    }
    assert first("command", wanted) == wanted


def test_a_skill_that_only_makes_a_type_is_not_for_reading_it(call, write_skill):
    write_skill("posters", "Create posters as .png files.")
    write_skill("shots", "Take PNG screenshots of web pages.")
    write_skill("packs", "Build images without a Dockerfile.")
    assert call(paths=["screenshot.png", "Dockerfile"]) == []


def test_a_few_skills_with_the_same_paths_all_arrive(call, write_skill):
    write_skill("typing", "Our rules for type hints.", paths="**/*.py")
    write_skill("logging", "Our rules for logs.", paths="src/**/*.py")
    assert sorted(call(paths=["src/app.py"])) == ["logging", "typing"]


def test_only_the_same_test_failing_again_brings_debugging(call):
    assert call(command="pytest tests/test_a.py", failed=True) == []
    assert call(command="pytest tests/test_b.py", failed=True) == []
    assert call(command="pytest tests/test_a.py") == []
    assert call(command="pytest tests/test_a.py", failed=True) == []
    assert call(command="ls x", failed=True) == call(command="ls x", failed=True) == []
    assert call(command="uv run pytest -x tests/test_b.py::test_c", failed=True) == ["debugging"]


def test_a_to_do_item_brings_the_skill_for_its_stage(first):
    wanted = {
        "Step 4: Commit the changes": ["commit"],
        "Committing changes": ["commit"],
        "Create the PR": ["create-pr"],
        "Deploy": ["shipping"],
        "Reading commit history": [],
        "Investigate why the export crashes": ["debugging"],
        "Read the deploy script": [],
        "Add a retry to the uploader": [],
    }
    assert first("task", wanted) == wanted


def test_a_file_brings_the_skill_that_is_for_it(first):
    wanted = {
        "reports/Q3.XLSX": ["xlsx"],
        "C:\\data\\old.xls": ["xlsx"],
        "api/user.proto": ["protobuf-style"],
        "src/api/v1/users.ts": ["handlers"],
        "src/api/../ui/users.ts": [],
        "signups.csv": [],
        "main.py": [],
    }
    assert first("paths", wanted) == wanted
    assert first("command", ["python x.py q3.xlsx"]) == {"python x.py q3.xlsx": ["xlsx"]}


def test_paths_that_many_skills_share_only_put_them_in_play(hooks, call, write_skill):
    topics = "goroutines and channels", "logging with slog", "gRPC servers", "code generation"
    for number, topic in enumerate(topics):
        write_skill(f"go-{number}", f"Go code: {topic}.", paths="**/*.go")
    write_skill("go-auth", "Our rules for sign-in.", paths="**/auth/**")
    question = "how should these goroutines share channels?"

    assert hooks.say(question)["activated"] == []
    assert call(paths=["cmd/main.go"]) == []
    assert call(paths=["pkg/auth/token.go"]) == ["go-auth"]
    assert hooks.say(question)["activated"] == ["go-0"]


def test_a_path_is_never_opened(call):
    os.mkfifo("pipe.xlsx")  # opening it would wait for ever
    assert call(paths=["pipe.xlsx"]) == ["xlsx"]


def test_a_files_name_in_a_message_does_the_same(cli):
    with Sea() as sea:
        assert sea.route("have a look at user.proto").activated == ("protobuf-style",)
        assert sea.route("what's in src/api/users.ts").activated == ("handlers",)
        assert "handlers" not in sea.route("what's in users.ts").activated
    why = json.loads(
        cli("why", "xlsx", "anything odd about the lunch in q3.xlsm?", "--json").stdout
    )
    assert (why["cause"], why["file_type"]) == ("file", ".xlsm")
    assert "names a .xlsm file" in why["summary"]


def test_a_skill_arrives_once_and_again_after_compaction(hooks, call):
    context = hooks.say("", event="tool", command="git add .")["context"]
    assert "[SEA skill commit #" in context
    assert "STEPS OF commit" in context
    assert call(command="git add -u") == call(task="Commit the fix") == []
    assert hooks.say("commit these changes")["activated"] == []
    hooks.say("", event="compact")
    assert call(command="git add .") == ["commit"]


def test_a_long_skill_comes_as_an_order_to_load_it(hooks, write_skill):
    path = write_skill("xlsx", SKILLS["xlsx"], "A long step. " * 3000)
    context = hooks.say("", event="tool", paths=["a.xlsx"], reads_files=True)["context"]
    assert context.startswith(f"[SEA load xlsx] Read {path}")


@pytest.mark.parametrize("how", ["muted", "manual"])
def test_a_silenced_skill_hands_nothing_to_a_neighbour(how, call, cli, write_skill):
    write_skill("git-habits", "Branches, rebases, history and commits in git.")
    write_skill("excel-audit", "Inspect Excel workbooks for broken formulas.")
    for name in "commit", "xlsx":
        if how == "muted":
            cli("mute", name)
        else:
            write_skill(name, SKILLS[name], **{"disable-model-invocation": True})
    assert call(command="git add .") == call(paths=["a.xlsx"]) == []
    assert call(task="Use the commit skill to commit") == []


def test_a_skill_that_its_host_disabled_hands_nothing_on(hooks, write_skill, home, user_home):
    for name in "commit", "xlsx":
        (home.skills / name / "SKILL.md").unlink()
        write_skill(name, SKILLS[name], root=user_home / ".claude/skills")
    write_skill("git-habits", "Branches, rebases, history and commits in git.")
    write_skill("excel-audit", "Inspect Excel workbooks for broken formulas.")
    off = {"skillOverrides": {"commit": "off", "xlsx": "off"}}
    (user_home / ".claude/settings.json").write_text(json.dumps(off))

    def after(tool, **given):
        event = {"hook_event_name": "PostToolUse", "tool_name": tool, "tool_input": given}
        return hooks.prompt("claude-code", **event)

    assert after("Bash", command="git add .") == after("Read", file_path="a.xlsx") == ""
    assert "protobuf-style" in after("Read", file_path="a.proto")


def test_a_skill_for_another_product_stays_away(call, home):
    (home.skills / "shipping/SKILL.md").unlink()
    assert call(command="fly deploy") == []
    assert call(task="Deploy to staging") == ["vercel-deploy"]


def test_calls_leave_the_subject_alone(hooks, call):
    assert hooks.say("commit these changes", keeps_context=False)["activated"] == ["commit"]
    assert call(paths=["a.xlsx"], keeps_context=False) == ["xlsx"]
    assert call(paths=["b.xlsx"], keeps_context=False) == []
    assert hooks.say("yes, go ahead", keeps_context=False)["activated"] == ["commit"]


def test_the_log_says_what_brought_a_skill_and_holds_none_of_its_text(hooks, call, cli, home):
    call(command="git add zebra.py")
    call(paths=["zebra.xlsx"])
    call(task="Open a pull request for zebra")
    call(command="pytest zebra.py", failed=True)
    call(paths=["zebra.py"])
    hooks.entries()

    recent = json.loads(cli("status", "--recent", "--json").stdout)["recent"]
    assert [(e["event"], s["skill"], s["brought_by"]) for e in recent for s in e["skills"]] == [
        ("tool", "create-pr", "task"),
        ("tool", "xlsx", "file"),
        ("tool", "commit", "command"),
    ]
    assert "commit by a command (whole)" in cli("status", "--recent").stdout
    assert not files_holding(home.root, "zebra")


def test_the_log_says_once_why_a_call_brought_nothing(hooks, call, cli):
    cli("pin", "python-style")
    cli("pin", "handlers", "--command", "tsc")
    cli("pin", "churn-model", "--command", "dvc")
    cli("mute", "create-pr", "xlsx", "churn-model")
    for _ in range(3):
        for command in "git add .", "git push -u origin x", "tsc", "dvc repro", "ls":
            call(command=command)
        call(paths=["a.xlsx"])
    hooks.entries()

    recent = json.loads(cli("status", "--recent", "--json").stdout)["recent"]
    assert [
        [(s["skill"], s.get("form") or s["cause"]) for s in each["skills"]]
        for each in reversed(recent)
    ] == [
        [("commit", "whole"), ("python-style", "whole")],
        [("create-pr", "muted")],
        [("handlers", "whole")],
        [("churn-model", "muted")],
        [("xlsx", "muted")],
        [("commit", "already_given")],
        [("handlers", "already_given")],
    ]
    shown = " ".join(cli("status", "--recent").stdout.split())
    assert "reaches the pr stage; but it is muted" in shown
    assert "1 suppressed by a mute" in cli("status", "create-pr").stdout


def test_a_skill_that_was_given_takes_no_new_skills_place(home):
    (home.root / "config.toml").write_text("[routing]\nmax_skills = 1\n")
    with Sea() as sea:
        for command, wanted in ("git add .", "commit"), ("git add .; gh pr create", "create-pr"):
            assert sea.turn(event="tool", command=command, conversation="c").activated == (wanted,)


def test_the_log_names_a_gateways_subagent(hooks, call, cli):
    assert call(agent="helper", task="Read the Excel spreadsheet and fix its formulas") == ["xlsx"]
    hooks.entries()
    assert ", subagent, " in cli("status", "--recent").stdout


def test_an_observing_hook_logs_a_skill_once(hooks):
    event = {"event": "tool", "conversation": "c", "command": "git add ."}
    assert [hooks.call("json", event, observe=True)["activated"] for _ in range(3)] == [[]] * 3
    assert len(hooks.entries()) == 1


def test_it_works_without_the_model(keywords, call):
    assert call(command="git add .") == ["commit"]
    assert call(paths=["a.xlsx"]) == ["xlsx"]


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"paths": "a.xlsx"}, '"paths" must be a list of strings'),
        ({"paths": [1]}, '"paths" must be a list of strings'),
        ({"paths": ["a"] * 1001}, "the limit is 1000"),
        ({"paths": ["a" * 4097]}, "over the limit of 4096"),
        ({"command": ["git", "add"]}, '"command" must be a string'),
        ({"failed": "yes"}, '"failed" must be true or false'),
    ],
)
def test_a_malformed_event_is_refused(call, fields, error):
    with pytest.raises(SeaError, match=error):
        call(**fields)


def test_the_stage_models_ship_with_this_bundle():
    assert stage_model().version == default_bundle().version
