import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from sea.errors import LimitError
from sea.text.frontmatter import split_front_matter

KEYS = "name: tides\ndescription: Look up the tide.\n"
FIELDS = {"name": "tides", "description": "Look up the tide."}


def read(source):
    return split_front_matter(f"---\n{source}\n---\nBody.\n")


@pytest.mark.parametrize(
    "text",
    [
        f"---\n{KEYS}---\nBody.\n",
        f"\n \n---  \n{KEYS}---\t\nBody.\n",
        f"<!-- made\n---\nby a tool -->\n\n<!-- twice -->\n---\n{KEYS}---\nBody.\n",
        f"-----\n{KEYS}----\nBody.\n",
        f"---\n\n# a comment\n{KEYS}\n---\nBody.\n",
        f"---\n{json.dumps(FIELDS)}\n---\nBody.\n",
        "---\n  name: tides\n  description: Look up the tide.\n---\nBody.\n",
    ],
)
def test_harmless_forms_are_read_quietly(text):
    document = split_front_matter(text)
    assert (document.fields, document.body, document.warnings) == (FIELDS, "Body.\n", ())


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (f"# Tides\n\n---\n{KEYS}---\nBody.\n", "text above"),
        (f"Tides\n-----\n\n---\n{KEYS}---\nBody.\n", "text above"),
        (f"```markdown\n---\n{KEYS}---\nBody.\n```\n", "text above"),
        (f"---\n{KEYS}\nBody.\n", "never closes"),
        (f"---\n{KEYS}# Tides\nBody.\n", "never closes"),
        (f"---\n{KEYS}\n# Tides\n\nBody.\n\n---\n\nMore.\n", "never closes"),
        (f"—\n{KEYS}—\nBody.\n", "misspelt fence"),
        (f"---\n{KEYS}--\nBody.\n", "misspelt fence"),
        (f"---\n{KEYS}--\nBody.\n\n---\n\nMore.\n", "misspelt fence"),
        (f"{KEYS}---\nBody.\n", "does not open"),
        (f"{KEYS}\nBody.\n", "does not open"),
    ],
)
def test_misplaced_front_matter_is_read_with_a_warning(text, warning):
    document = split_front_matter(text)
    assert document.fields == FIELDS
    assert "Body." in document.body
    assert warning in " ".join(document.warnings)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Title\n\nWords.\n\n---\n\nNote: count twice.\n\n---\n",
        "---\n\nJust words between two rules.\n\n---\nMore.\n",
        f"# How to write one\n\n```yaml\n---\n{KEYS}---\n```\n",
        "Title\n---\nWords.\n",
    ],
)
def test_other_dashes_are_not_front_matter(text):
    document = split_front_matter(text)
    assert (document.fields, document.body, document.span) == ({}, text, None)


def test_only_the_first_pair_of_bare_fences_counts():
    document = split_front_matter(
        "---\ndescription: |\n  a --- b\n  ---\n  c\n---\nx\n---\nk: v\n---"
    )
    assert document.fields == {"description": "a --- b\n---\nc\n"}
    assert (document.body, document.span) == ("x\n---\nk: v\n---", (0, 5))


@pytest.mark.parametrize("written", ["404", "1.10", "007", "1e3", "2026-02-14", "12:30", "no"])
def test_numbers_and_dates_stay_as_written(written):
    assert read(f"version: {written}\n{written}: x").fields == {"version": written, written: "x"}


@pytest.mark.parametrize("written", ["true", "null", "False"])
def test_a_name_is_always_text(written):
    assert read(f"name: {written}").fields == {"name": written}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Review it: locks and defaults.", None),
        ("Ends with a colon:", None),
        ("Post in #general, then stop.", None),
        ("Déjà vu 🌊 in #général.", None),
        ("#1 way to cook rice.", None),
        ('"What now" answered.', None),
        ('"Cook" or "bake"', None),
        ("[Beta] Plan a trip.", None),
        ("[Say what the skill does]", None),
        ("{{ summary }}", None),
        ("*Always* check.", None),
        ("&more to come", None),
        ("!important things first", None),
        ("@mention the owner.", None),
        ("`git log` made readable.", None),
        ("% of budget used.", None),
        ("- a dash first", None),
        ("Holds an \x1b escape.", None),
        ('"Say "hello" nicely."', 'Say "hello" nicely.'),
        ("'It's the user's turn.'", "It's the user's turn."),
        ('"Never closed.', "Never closed."),
        (r'"Look in C:\Users\me."', r"Look in C:\Users\me."),
        (r'"Waves \ud83c\udf0a"', "Waves 🌊"),
        ("“Curly: quotes.”", "Curly: quotes."),
        ("> Folded on one line.", "Folded on one line."),
        ("First: line\n  second line\n\n  third: line", "First: line second line third: line"),
        ("First line\nsecond line", "First line second line"),
        ("|\nNot: indented\nat all", "Not: indented at all"),
        ("See: it.\nuser: hi\nassistant: hello", "See: it. user: hi assistant: hello"),
        ("Post in\n  the #general channel.", "Post in the #general channel."),
    ],
)
def test_a_broken_description_costs_no_field(written, meant):
    rest = "disable-model-invocation: true\ntags:\n  - a\n  - b"
    document = read(f"name: x\ndescription: {written}\n{rest}")
    assert document.fields == {
        "name": "x",
        "description": meant or written,
        "disable-model-invocation": True,
        "tags": ["a", "b"],
    }
    assert len(document.warnings) == 1
    assert document.warnings[0].startswith('line 3: "description"')


@pytest.mark.parametrize(
    ("source", "fields"),
    [
        ("metadata:\n\tos: linux\n\tby: me", {"metadata": {"os": "linux", "by": "me"}}),
        ("name: x\nmetadata:\n\u00a0\u00a0os: linux", {"name": "x", "metadata": {"os": "linux"}}),
        ("meta:\n  note: a: b\n  os: [linux]", {"meta": {"note": "a: b", "os": ["linux"]}}),
        ("paths:\n  - *.py\n  - **/*.ts", {"paths": ["*.py", "**/*.ts"]}),
        ("paths: [*.py, *.ts]", {"paths": ["*.py", "*.ts"]}),
        ("tags: [a, b\nname: x", {"tags": ["a", "b"], "name": "x"}),
        ("argument-hint: [a] [b]", {"argument-hint": "[a] [b]"}),
        (r'metadata: {"emoji": "\ud83c\udf0a"}', {"metadata": {"emoji": "🌊"}}),
        ("name:x\ndescription：周报", {"name": "x", "description": "周报"}),
        ("name: x\nname: y", {"name": "y"}),
        ("name: x\n description: Slipped.", {"name": "x", "description": "Slipped."}),
        (
            "description: Send it.\n  disable-model-invocation: true",
            {"description": "Send it.", "disable-model-invocation": True},
        ),
        ("name: x\nmanual: true\nstray words", {"name": "x", "manual": True}),
    ],
)
def test_other_faults_are_repaired_key_by_key(source, fields):
    document = read(source)
    assert document.fields == fields
    assert document.repaired
    assert document.warnings


@pytest.mark.parametrize(
    ("source", "fields"),
    [
        ("name: x # why", {"name": "x"}),
        ('description: "C# and #tags" # why', {"description": "C# and #tags"}),
        ("description: Learn C# now.\n  # why", {"description": "Learn C# now."}),
        ("description: > # why\n  Folded\n  text.", {"description": "Folded text.\n"}),
        ("a: &x {k: v}\nb: {<<: *x, l: w}", {"a": {"k": "v"}, "b": {"k": "v", "l": "w"}}),
        ("a: !!python/object/apply:os.getcwd []", {"a": []}),
    ],
)
def test_sound_yaml_keeps_its_meaning(source, fields):
    document = read(source)
    assert (document.fields, document.warnings) == (fields, ())


LAUGHS = "a0: &a0 [ha]\n" + "\n".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)
)


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("description: " + "x" * 70_000, "65,536 characters"),
        ("a: " + "[" * 30_000, "20 levels"),
        ("bad: a: b\na: " + "[" * 30_000, "20 levels"),
        ("\n".join(f"{' ' * n}k:" for n in range(200)), "20 levels"),
        ("\n".join(f"{' ' * n}k:\n{' ' * n} b: c: d" for n in range(200)), "20 levels"),
        ("a0: &a0 x\n" + "\n".join(f"a{n + 1}: &a{n + 1} [*a{n}]" for n in range(99)), "20 levels"),
        (LAUGHS, "aliases"),
    ],
    ids=range(7),
)
def test_past_a_limit_comes_a_refusal(source, limit):
    with pytest.raises(LimitError, match=limit):
        read(source)


words = st.text(st.characters(exclude_categories=["Cs", "Cc", "Zl", "Zp"]), max_size=30)
values = st.recursive(
    words | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=8,
)
mappings = st.dictionaries(st.sampled_from(["tags", "metadata", "license", "x-y"]), values)
pieces = st.sampled_from(
    [
        *("---\n", "\n", "name: ", "description: ", "k:", "  ", "\t", "- ", " #", "# ", "<!--"),
        *("-->", "```", "&a ", "*a", "<<: ", "? ", "...\n", "\\ud83c", "\\", "\0", "é", "word"),
        *"\"'[]{}|>!%:,\x85\u2028\ufeff",
    ]
)


@given(mappings, words, st.sampled_from([None, '"', "'"]), st.booleans())
def test_whatever_a_yaml_library_writes_is_read_back(fields, description, style, flow):
    fields = {"description": description} | fields
    typed = {key: value for key, value in fields.items() if style is None or isinstance(value, str)}
    source = yaml.safe_dump(typed, default_style=style, default_flow_style=flow, allow_unicode=True)
    document = read(source)
    assert (document.fields, document.warnings) == (typed, ())


@settings(max_examples=500)
@given(st.lists(pieces, max_size=30).map("".join), st.booleans())
def test_any_text_gives_fields_fit_for_json(text, fenced):
    document = split_front_matter(f"---\nname: x\n{text}\n---\nBody." if fenced else text)
    assert json.loads(json.dumps(document.fields, ensure_ascii=False).encode()) == document.fields
    assert not fenced or document.body.endswith("Body.")


@settings(max_examples=300)
@given(st.lists(pieces.filter(lambda piece: "\n" not in piece), max_size=12).map("".join))
def test_no_description_can_hide_a_restriction(description):
    fields = read(f"name: x\ndescription: {description}\ndisable-model-invocation: true").fields
    assert (fields["name"], fields["disable-model-invocation"]) == ("x", True)


def test_a_description_that_yaml_takes_for_a_boolean_is_text():
    assert split_front_matter("---\ndescription: True\n---\n").fields == {"description": "True"}
