"""Converts descriptions to and from OpenMetadata's format: Markdown in the API, HTML from the UI since 1.6.2.

Stored text always reads back unchanged, so that a write can be confirmed.
"""

import html
import html.entities
import re
from collections.abc import Callable

_HTML = re.compile(r"<(p|div|h[1-6]|ul|ol|pre|table|blockquote)[\s>]", re.IGNORECASE)
_ONE_PARAGRAPH = re.compile(r"<p>([^<]*)</p>")
_TAG = re.compile(r"<[^<>]*>")
_ENTITY = re.compile(r"&(#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|[A-Za-z0-9]{1,32};)")
_SANITIZED_BRACE = "{<!-- -->"
"""The server's sanitizer puts this comment into each `{{` of an ingested description."""
_OPENS_TAG = re.compile(r"<(?=[A-Za-z/!?])")
_CODE = re.compile(
    r"^```[^`\r\n]*\n(?:(?!```).)*\n```$"
    r"|(?P<span>(?P<ticks>`++)[^`\r\n]++(?P=ticks)(?!`))"
    r"|(?P<unclear>\\`|`|^~~~)",
    re.MULTILINE | re.DOTALL,
)
_TABLE_RULE = re.compile(r"-:? ?\||\| ?:?-")


def readable(stored: str | None) -> str:
    text = (stored or "").strip()
    if text[:1] == "<" and _HTML.match(text):
        if plain := _ONE_PARAGRAPH.fullmatch(text):
            return _decoded(plain[1]).strip()
        from markdownify import MarkdownConverter  # It is slow to load.

        converter = MarkdownConverter(
            heading_style="atx", bullets="-", escape_asterisks=False, escape_underscores=False
        )
        try:
            return converter.convert(text).strip()
        except RecursionError:
            # One very deeply nested description must not break every sync.
            return _decoded(_TAG.sub(" ", text)).strip()
    return _outside_code(_decoded, text).strip() if "&" in text or _SANITIZED_BRACE in text else text


def storable(text: str) -> str:
    """Escape Markdown so that nothing that a person typed is taken for HTML."""
    return _outside_code(_escaped, text)


def _outside_code(convert: Callable[[str], str], text: str) -> str:
    """Convert all but code spans and fenced blocks, in which Markdown reads neither tags nor entities.

    After a stray backtick, renderers differ on what is code, so all the rest is converted.
    """
    parts, done = [], 0
    has_table = _TABLE_RULE.search(text)
    for code in _CODE.finditer(text):
        # In a table, a bar ends the cell even inside a span.
        if code["unclear"] or (has_table and "|" in (code["span"] or "")):
            break
        parts += [convert(text[done : code.start()]), code[0]]
        done = code.end()
    return "".join(parts) + convert(text[done:])


def _escaped(text: str) -> str:
    return _OPENS_TAG.sub("&lt;", _ENTITY.sub(r"&amp;\1", text))


def _decoded(text: str) -> str:
    return _ENTITY.sub(_character, text.replace(_SANITIZED_BRACE, "{"))


def _character(entity: re.Match[str]) -> str:
    # html.unescape alone would also turn the "&copy" of a link's "?a=1&copy=2" into a sign.
    known = entity[1].startswith("#") or entity[1] in html.entities.html5
    return html.unescape(entity[0]) if known else entity[0]
