import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sea.skills import cache, discovery
from sea.skills.scanner import Scanner

WARM_START = """
import sys
opened = []
sys.addaudithook(lambda event, arguments: event == "open" and opened.append(str(arguments[0])))
from sea.store.home import Home
from sea.hosts.surroundings import Surroundings
from sea.skills.scanner import Scanner
from sea.skills.scope import Scope
library = Scanner(Home.locate()).scan(Scope.of(Surroundings.here()))
print([(skill.id, skill.automatic) for skill in library.skills], len(library.warnings))
print([name for name in ("yaml", "markdown_it") if name in sys.modules])
print([path.rsplit(".")[-1] for path in opened if path.endswith((".md", ".yaml", ".cache"))])
"""


@pytest.fixture
def parsed(monkeypatch):
    """The folders whose skills have been parsed."""
    folders = []

    def read_content(data, folder, read=cache.read_content):
        folders.append(folder)
        return read(data, folder)

    monkeypatch.setattr(cache, "read_content", read_content)
    return folders


def test_nothing_changed_gives_the_same_library(scan, home, write_skill, parsed):
    path = write_skill("a", "One.")
    library = scan()
    os.utime(path, (1, 1))
    assert scan() is library
    assert parsed == ["a"]
    assert not home.cache.exists()


def test_only_the_edited_skill_is_parsed_again(scan, write_skill, parsed, settle):
    write_skill("a", "One.")
    path = write_skill("b", "Two.")
    settle()
    before, status = scan(), path.stat()

    write_skill("b", "Six.")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    assert scan().find("b").description == "Six."
    assert scan().find("b").sha256 != before.find("b").sha256
    assert parsed == ["a", "b", "b"]


def test_an_edit_within_one_tick_of_a_coarse_clock_is_seen(scan, write_skill, monkeypatch):
    second = write_skill("a", "One.").stat().st_mtime_ns // 10**9 * 10**9
    monkeypatch.setattr(discovery, "file_stamp", lambda path: (40, second, second, 1))
    monkeypatch.setattr(cache.time, "time_ns", lambda: second + 15 * 10**8)
    scan()
    write_skill("a", "Two.")
    assert scan().find("a").description == "Two."


def test_a_root_that_is_made_or_replaced_later_is_seen(scan, home, tmp_path, write_skill, link):
    assert scan().skills == ()
    for name in ("a", "b"):
        write_skill(name, "One.", root=tmp_path / name)
        home.skills.unlink(missing_ok=True)
        link(home.skills, tmp_path / name)
        assert [skill.id for skill in scan().skills] == [name]


def test_a_warm_start_opens_one_cache_and_no_skill(
    scan, scanner, home, tmp_path, write, write_skill, settle
):
    path = write_skill("a", "One.")
    write(path.parent / "agents/openai.yaml", "policy: {allow_implicit_invocation: false}")
    write(home.skills / "b/SKILL.md", "")
    write_skill("other", "Another library.", root=tmp_path / "other")
    settle()
    library = scan()
    scan(roots=[tmp_path / "other"])
    scanner.save()

    said = subprocess.check_output([sys.executable, "-c", WARM_START], text=True)

    assert said.splitlines() == ["[('a', False)] 1", "[]", "['cache']"]
    assert scan(using=Scanner(home)).skills == library.skills


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"One.", b"Own.")],
)
def test_a_damaged_cache_is_rebuilt(scan, scanner, home, write_skill, settle, damage):
    write_skill("a", "One.")
    settle()
    scan()
    scanner.save()
    (file,) = (home.cache / "skills").iterdir()
    sound = file.read_bytes()
    file.write_bytes(damage(sound))

    restarted = Scanner(home)
    assert scan(using=restarted).find("a").description == "One."
    restarted.save()
    assert file.read_bytes() == sound


def test_a_new_profile_version_voids_the_cache(
    scan, scanner, home, write_skill, parsed, monkeypatch
):
    write_skill("a", "One.")
    scan()
    scanner.save()
    scan(using=Scanner(home))
    monkeypatch.setattr(cache, "PROFILE_VERSION", -1)
    scan(using=Scanner(home))
    assert parsed == ["a", "a"]


def test_a_home_that_cannot_be_written_still_scans(scan, scanner, home, write, write_skill):
    write_skill("a", "One.")
    write(home.cache, "a file in the folder's way")
    library = scan()
    scanner.save()
    assert scan() is library
    assert library.find("a").description == "One."


def test_the_cache_forgets_deleted_skills_and_idle_roots(scan, scanner, home, write, write_skill):
    idle = write(home.cache / "skills/idle.cache", "")
    os.utime(idle, (1, 1))
    path = write_skill("deleted", "One.")
    write_skill("kept", "Two.")
    scan()
    shutil.rmtree(path.parent)
    scan()
    scanner.save()
    (file,) = (home.cache / "skills").iterdir()
    assert (b"kept" in file.read_bytes(), b"/deleted/" in file.read_bytes()) == (True, False)


def test_threads_share_a_scanner_and_parse_each_file_once(
    scan, scanner, tmp_path, write_skill, parsed
):
    projects = [tmp_path / name for name in "abcd"]
    write_skill("shared", "For all.")
    for project in projects:
        write_skill(project.name, "Private.", root=project / ".claude/skills")

    def ids_in(project):
        library = scan(project=project)
        scanner.save()
        return [skill.id for skill in library.skills]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ids_in, projects * 5)) == [[name, "shared"] for name in "abcd" * 5]
    assert sorted(parsed) == [*"abcd", "shared"]


def test_a_forgotten_library_is_read_back_from_the_cache(scan, scanner, write_skill, parsed):
    write_skill("a", "One.")
    library = scan()
    scanner.save()
    scanner.forget(library)
    assert scan() is not library
    assert parsed == ["a"]


def test_a_large_cache_is_not_written_for_one_edit_which_the_next_start_still_sees(
    scan, scanner, home, write_skill, settle, parsed, monkeypatch
):
    monkeypatch.setattr("sea.skills.cache._ENTRIES_A_CHANGE", 2)
    monkeypatch.setattr("sea.skills.cache._ROWS_A_LINE", 2)
    for name in "abc":
        write_skill(name, "As it was.")
    settle()
    scan()
    scanner.save()
    (file,) = (home.cache / "skills").iterdir()
    saved = file.read_bytes()

    write_skill("a", "Edited.")
    library = scan()
    scanner.save()
    scanner.forget(library)

    assert file.read_bytes() == saved
    assert scan().find("a").description == "Edited."
    assert parsed == ["a", "b", "c", "a", "a"]
