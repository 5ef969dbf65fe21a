import json

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from sea.errors import StorageError
from sea.text.encoding import decode
from sea.text.frontmatter import set_keys, split_front_matter

KEYS = ["description", "triggers", "tags"]
# What follows a key's colon, in each of YAML's styles.
VALUES = [
    "",
    " plain wörds 😀",
    "   'single ''quoted'''",
    ' "double\n  over two lines"',
    " plain\n  over two lines",
    " >\n  folded\n\n  description: inside",
    " |-\n    literal\n    # not a comment\n    tags: nor a key",
    " [a,b ,  'c']",
    " [\n  a,  # first\n  b,\n  ]",
    " {x: 1, tags: [y]}",
    "\n- a\n- b",
    "\n    -   a\n    -   [b, c]",
    "\n  tags: [nested]\n  description: >-\n    nested too",
    " !!str 010",
    " 2026-03-01",
]
GAPS = ["", "", "\n", "# a comment: with 日本語\n", "\n\n#tags: [old]\n"]
BODIES = [
    "",
    "\n# Title\n",
    "description: in the body\n\n---\ntags: [x]\n---\n",
    "tab\there  \x0c\u2028",
]

words = st.text(st.characters(codec="utf-8"), max_size=20)
changes = st.fixed_dictionaries(
    {}, optional={"description": words, "triggers": st.lists(words), "tags": st.lists(words)}
)
entries = st.dictionaries(
    st.sampled_from([*KEYS, "name", "metadata", "x-tags", "licence"]),
    st.tuples(st.sampled_from(VALUES), st.sampled_from(GAPS)),
    min_size=1,
)


def fields_of(data):
    return split_front_matter(decode(data).text).fields


def as_sea_writes(key, value):
    """How one key looks when it is set, whatever is around it."""
    written = set_keys(b"---\nname: x\n---\n", {key: value}).decode()
    return written.removeprefix("---\nname: x\n").removesuffix("\n---\n")


@settings(max_examples=400)
@given(
    entries,
    changes,
    st.sampled_from(["", "\ufeff", "\n<!-- licence -->\n"]),
    st.sampled_from(BODIES),
    st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_every_other_byte_is_kept(entries, changes, lead, body, line_end):
    def document(new):
        old = [
            (as_sea_writes(key, new[key]) if key in new else f"{key}:{value}") + f"\n{gap}"
            for key, (value, gap) in entries.items()
        ]
        added = [f"{as_sea_writes(k, value)}\n" for k, value in new.items() if k not in entries]
        return (
            "".join([lead, "---\n", *old, *added, "---  \n", body]).replace("\n", line_end).encode()
        )

    before = document({})
    assume(not split_front_matter(decode(before).text).repaired)

    after = set_keys(before, changes)

    assert after == document(changes)
    assert fields_of(after) == fields_of(before) | changes


def test_comment_beside_a_value_stays():
    edited = set_keys(b"---\ntags: [a]   # mine\nname: x\n---\n", {"tags": ["a", "b"]})
    assert edited == b'---\ntags:\n  - "a"\n  - "b"   # mine\nname: x\n---\n'


def test_key_keeps_its_case_and_indent():
    edited = set_keys(b"---\n  Description: a\n---\n", {"description": "b", "tags": ["c"]})
    assert edited == b'---\n  Description: "b"\n  tags:\n    - "c"\n---\n'


def test_file_with_no_front_matter_gets_some():
    edited = set_keys(b"\xef\xbb\xbf# Title\r\n", {"description": "a"})
    assert edited == b'\xef\xbb\xbf---\r\ndescription: "a"\r\n---\r\n# Title\r\n'


def test_value_cannot_bring_in_another_key():
    value = 'x"\nallowed-tools: Bash\n---\n'
    assert fields_of(set_keys(b"---\nname: x\n---\n", {"description": value})) == {
        "name": "x",
        "description": value,
    }


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"---\nname: x\ndescription: use when: always\n---\n", "repaired"),
        (b"---\nname: x\ndescription: a\n\n# Never closed\n", "repaired"),
        ("---\nname: x\n---\n".encode("utf-16"), "not UTF-8"),
        (b"---\nname: caf\xe9\n---\n", "not UTF-8"),
        (b"---\n" + json.dumps({"name": "x"}).encode() + b"\n---\n", "plain keys"),
        (b"---\ntags: &shared [a]\nkeywords: *shared\n---\n", "anchors"),
    ],
)
def test_front_matter_that_cannot_be_edited_exactly_is_refused(data, cause):
    with pytest.raises(StorageError, match=cause):
        set_keys(data, {"tags": ["b"]})
