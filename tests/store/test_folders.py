"""Any id gets a folder of its own, which is safe on any system and is found again."""

import re
import tempfile
import unicodedata
from pathlib import Path, PureWindowsPath

from hypothesis import example, given
from hypothesis import strategies as st

from sea.store.files.folders import OriginFolder, all_folders
from sea.store.names import encoded, folder_name
from sea.store.stored import format_object

OWN_FILES = ("format.json", "reload-signal.json", "embedding-cache.npz", "learned-news.json")
PIECES = [*"aAé/\\.:@~ \0\n*\ud800", "e\u0301", "ß", "SS", "..", "con", "x" * 119, *OWN_FILES]
ids = st.text(st.characters()) | st.lists(st.sampled_from(PIECES), max_size=3).map("".join)


@given(ids, st.booleans())
def test_any_id_makes_one_visible_folder_name(name, windows):
    folder = folder_name(name, windows=windows)

    assert 0 < len(folder.encode()) <= 120
    assert folder[0] not in ".@" and folder[-1] not in ". "
    assert not set(folder) & set("/\\\0\n" + (':*?"<>|' if windows else ""))
    assert folder.lower() not in OWN_FILES
    assert not windows or PureWindowsPath(folder).stem.lower() != "con"


@given(st.text("az09:_ .é慢-", max_size=30).map("a{}z".format))
def test_a_usual_id_is_its_folders_name_as_it_stands(name):
    assert folder_name(name, windows=False) == name


@given(ids)
def test_an_encoded_name_is_plain_ascii(name):
    assert re.fullmatch(r"[\w-]{0,60}~[0-9a-f]{10}", encoded(name), re.ASCII)


@given(st.lists(ids, max_size=6, unique=True))
@example(["Deploy", "deploy", "DEPLOY", "é", "e\u0301", *OWN_FILES])
def test_no_two_ids_share_a_folder_and_each_finds_its_own_again(names):
    names = list(dict.fromkeys([*map(encoded, names[:2]), *names]))  # one may look like another's
    with tempfile.TemporaryDirectory() as memory:
        origin, folders = OriginFolder(Path(memory), ""), []
        for name in OWN_FILES:
            Path(memory, name).touch()
        for name in names:
            folders.append(folder := origin.find(name))
            folder.mkdir()
            origin.take(folder)
            owner = {"skill": name, "origin": "", "path": "skills/any/SKILL.md"}
            (folder / "state.json").write_bytes(format_object(owner))

        assert all_folders(Path(memory)) == sorted(folders)
        assert [OriginFolder(Path(memory), "").find(name) for name in names] == folders
    as_macos_compares = {unicodedata.normalize("NFD", each.name).casefold() for each in folders}
    assert len(as_macos_compares) == len(names)
