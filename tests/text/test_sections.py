import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sea.text.markdown import code_spans, first_paragraph, split_sections, unclosed_fence


def paths(body):
    return [section.path for section in split_sections(body)]


def test_each_section_knows_the_headings_above_it():
    body = "Lead.\n# A\n## B ##\nText.\n#### C#\n## D\n\nE\n===\nLast."
    assert paths(body) == [(), ("A",), ("A", "B"), ("A", "B", "C#"), ("A", "D"), ("E",)]
    contents = [section.content for section in split_sections(body)]
    assert contents == ["Lead.\n", "", "Text.\n", "", "\n", "Last."]


@pytest.mark.parametrize(
    "hidden",
    [
        "```sh\n# no\n```",
        "~~~\n```\n# no\n~~~",
        "````md\n```\n# no\n```\n# no\n````",
        "1. Run:\n   ```\n   # no\n   ```",
        "- ```\n  # no\n  ```",
        "<!--\n# no\n-->",
        "    # no",
        "#no",
        "```inline``` code",
        "Two lines\nand a rule\n---",
        "- item\n---",
    ],
)
def test_only_real_headings_cut(hidden):
    assert paths(f"# A\n\n{hidden}\n\n# B\n") == [("A",), ("B",)]


def test_code_is_found_whether_or_not_it_is_closed():
    body = "a\n```\nb\n```\n<!-- c -->\n~~~~py\nd"
    assert [body[start:end] for start, end in code_spans(body)] == ["```\nb\n```", "~~~~py\nd"]
    assert unclosed_fence(body) == "~~~~"
    assert unclosed_fence(body + "\n~~~~") == ""


@pytest.mark.parametrize(
    "above",
    [
        "",
        "# Title\n",
        "Title\n=====\n\n",
        "<!-- a\n\nnote -->\n",
        "```\ncode\n\nmore\n```\n",
        "[![build](a.svg)](b) ![logo](c.png)\n\n---\n\n",
        '<p align="center">\n<img src="a.png">\n</p>\n\n> ',
    ],
)
def test_the_first_paragraph_is_the_first_prose(above):
    assert first_paragraph(f"{above}Count the\nstock.\n\nThen rest.") == "Count the stock."


lines = st.sampled_from(
    [
        *("# One", "## Two ##", "   ### Three", "####### seven", "#", "#x", "words", "", ""),
        *("```", "````", "```py", "~~~", "~~~ a`b", "``` a`b", "\nUnder\n===", "\n***"),
    ]
)


@settings(max_examples=300)
@given(st.lists(lines, max_size=15).map("\n".join))
def test_headings_are_those_of_a_commonmark_parser(body):
    tokens = MarkdownIt().parse(body)
    expected = [
        (int(token.tag[1]), tokens[at + 1].content)
        for at, token in enumerate(tokens)
        if token.type == "heading_open"
    ]
    assert [(each.level, each.title) for each in split_sections(body) if each.level] == expected


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*"#\n\n `~-=>a\t\r", "```", "<!--", "-->"])).map("".join))
def test_sections_join_back_to_the_body(body):
    sections = split_sections(body)
    assert "".join(section.text for section in sections) == body
    assert all(section.text for section in sections)
