"""A note's Markdown as HTML, and the words of a search marked in a text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

from sea.index.terms import find_words, token_of, words_of
from sea.memory.note import WIKILINK
from sea.text.encoding import printable


class Highlighter:
    """Marks *words*, and gives the id "match" to the mark where the phrase *place* begins."""

    def __init__(self, words: str, place: str) -> None:
        self._tokens = set(map(token_of, words_of(words)))
        self._place = words_of(place)
        self._has_anchor = False

    def whole(self, text: str) -> Markup:
        return self.with_anchor(self.part(printable(text)))

    def part(self, text: str) -> Markup:
        found = list(find_words(text)) if self._tokens or self._place else []
        words, size = [word for word, _, _ in found], len(self._place)
        parts, done = [], 0
        for number, (word, start, end) in enumerate(found):
            is_anchor = (
                size and not self._has_anchor and words[number : number + size] == self._place
            )
            if is_anchor or token_of(word) in self._tokens:
                start = max(start, done)  # pairs of CJK characters overlap
                tag = Markup('<mark id="match">{}</mark>' if is_anchor else "<mark>{}</mark>")
                parts += [escape(text[done:start]), tag.format(text[start:end])]
                done, self._has_anchor = end, self._has_anchor or bool(is_anchor)
        return Markup().join([*parts, text[done:]])

    def with_anchor(self, html: str) -> Markup:
        """If the phrase was not found, the first mark stands in."""
        return Markup(
            html if self._has_anchor else str(html).replace("<mark>", '<mark id="match">', 1)
        )


def note_html(text: str, links: Mapping[str, str], highlighter: Highlighter) -> Markup:
    """*links* has the address of each [[link]] that leads to a note."""
    html = _MARKDOWN.render(printable(text), {"links": links, "mark": highlighter.part})
    return highlighter.with_anchor(html)


def _text(_: Any, tokens: Sequence[Token], at: int, __: Any, env: Any) -> str:
    def parts(text: str) -> Iterator[Markup]:
        done = 0
        for found in WIKILINK.finditer(text):
            yield env["mark"](text[done : found.start()])
            name, label = found[1].strip(), found[0][2:-2].rpartition("|")[2] or found[1]
            if name in env["links"]:
                yield Markup('<a href="{}">{}</a>').format(env["links"][name], env["mark"](label))
            else:
                yield Markup('<span class="broken">{} (no such note)</span>').format(label)
            done = found.end()
        yield env["mark"](text[done:])

    return "".join(parts(tokens[at].content))


def _code(_: Any, tokens: Sequence[Token], at: int, __: Any, env: Any) -> str:
    code = f"<code>{env['mark'](tokens[at].content)}</code>"
    return code if tokens[at].type == "code_inline" else f"<pre>{code}</pre>\n"


def _cell(_: Any, tokens: Sequence[Token], at: int, __: Any, ___: Any) -> str:
    """The content policy forbids the style attribute that would align it."""
    side = str(tokens[at].attrs.get("style", "left")).removeprefix("text-align:")
    return f'<{tokens[at].tag} class="align-{side}">'


# A note's HTML, links and images stay the text that they were written as.
_MARKDOWN = MarkdownIt("commonmark", {"html": False})
_MARKDOWN.enable(["table", "strikethrough"]).disable(["link", "autolink", "image", "reference"])
_MARKDOWN.add_render_rule("text", _text)
for _kind in ("code_inline", "code_block", "fence"):
    _MARKDOWN.add_render_rule(_kind, _code)
for _kind in ("th_open", "td_open"):
    _MARKDOWN.add_render_rule(_kind, _cell)
