import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sea.hosts.documents import parse_json
from sea.hosts.settings import SettingsFile

VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def opened(text, syntax):
    return SettingsFile(Path("settings"), syntax).open(text.encode())


@given(VALUES, st.sampled_from([None, 2, "\t"]), st.booleans())
def test_parser_agrees_with_the_standard_library(value, indent, only_ascii):
    assert parse_json(json.dumps(value, indent=indent, ensure_ascii=only_ascii)).value == value


def test_json5_is_read():
    text = "/* a */ {a: 'it\\'s // here', $b: [0x1F, +.5, 2.,], 'c': \"x\\\ny\", // d\n}"

    assert parse_json(text).value == {"a": "it's // here", "$b": [31, 0.5, 2.0], "c": "xy"}


@pytest.mark.parametrize(
    "text",
    [
        "{}",
        "{\n}\n",
        '{"a":1}',
        '{ "hooks": { } }',
        '{\r\n\t"a": 1\r\n}',
        "{\n  a: 1, // one\n}\n",
        "{\n  a: 1 // one\n  // more\n}\n",
        "{ // nothing yet\n}",
        "{a: 1 /* one */ , }",
        "{hooks: {list: [\n  1\n  , 2\n]}}",
        "{hooks: {list: []}}",
    ],
)
def test_adding_then_removing_gives_back_the_same_json(text):
    document, before = opened(text, "json5"), opened(text, "json5")
    path = ("hooks", "list", len(document.list_at(("hooks", "list"))))

    document.put(path, {"x": [1]})
    assert document.get(path) == {"x": [1]}
    document.remove(path, before)

    assert document.text == text


def test_new_json_follows_the_file_s_indentation_and_line_ends():
    document = opened('{\r\n\t"a": 1 // one\r\n}', "jsonc")

    document.put(("b", "c"), 2)

    assert document.text == '{\r\n\t"a": 1, // one\r\n\t"b": {\r\n\t\t"c": 2\r\n\t}\r\n}'


def test_removing_a_member_never_moves_a_bracket_into_a_comment():
    document = opened("{a: 1, // one\n b: 2 }", "json5")

    document.delete(("b",))

    assert document.data == {"a": 1}
    assert "// one" in document.text


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "m" # mine\n',
        'model = "m"\r\n\r\n[a]\r\nb = 1\r\n',
        "[skills]\n# none yet\n",
        "[[skills.config]]\npath = 'a'\nenabled = false\n",
        "skills = { a = 1 }\nmcp_servers = {}\n",
        "skills.a = 1\nmcp_servers.other.command = 'x'\nlast = 1\n",
        "[mcp_servers.other]\ncommand = 'x'\n\n# about b\n[b]\nc = 1",
    ],
)
def test_toml_keeps_the_user_s_lines(text):
    document, before = opened(text, "toml"), opened(text, "toml")
    added = {
        ("skills", "include"): False,
        ("mcp_servers", "sea"): {"command": "x", "env": {"A": "b"}},
    }

    for path, value in added.items():
        document.put(path, value)
    assert {path: document.get(path) for path in added} == added
    assert "\r" not in text or document.text.count("\n") == document.text.count("\r\n")
    document = opened(document.text + "\n# later\n[later]\n", "toml")
    for path in added:
        document.restore(path, before)

    assert document.data == tomllib.loads(text) | {"later": {}}
    assert "".join(document.text.split()) == "".join(f"{text}# later[later]".split())
