import re
import shlex
from importlib.util import find_spec

import pytest

from tests.conftest import REPOSITORY
from tests.install import readme

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")])
SOURCES = [
    file
    for folder in ("sea", "tests", "benchmarks", "training", "scripts")
    for file in (REPOSITORY / folder).rglob("*.py")
]


def test_the_readme_shows_real_output(cli, starter_skills, home, monkeypatch):
    monkeypatch.chdir(home.root)

    readme.assert_is_first_output(cli(*shlex.split(readme.FIRST_SCREEN[0])[1:]).stdout)


def test_the_readmes_program_prints_what_it_says(starter_skills, home, monkeypatch, capsys):
    monkeypatch.chdir(home.root)

    exec(readme.PROGRAM, {})

    assert capsys.readouterr().out == "('rollback',)\n"


def test_the_readme_links_to_every_page_of_the_manual():
    linked = {path for path, _ in links_of(REPOSITORY / "README.md")}

    assert set(REPOSITORY.glob("docs/*.md")) - linked == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_each_link_leads_somewhere(page):
    for path, anchor in links_of(page):
        assert path.exists(), path
        assert not anchor or anchor in anchors_of(path), f"{path} has no heading #{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(REPOSITORY)))
def test_each_source_file_that_is_named_exists(page):
    text = page.read_text(encoding="utf-8")
    files = re.findall(r"`((?:\w+/)+\w+\.py)`", text)

    for name in files:
        is_generated = name.startswith("scripts/sea/")
        assert is_generated or any(file.match(name) for file in SOURCES), name
    for module in re.findall(r"-m ((?:benchmarks|training)\.[a-z_]+)", text):
        assert find_spec(module), module


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def links_of(page):
    prose = re.sub(r"`[^`\n]*`", "", prose_of(page))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
