"""The runbooks that alerts link to."""

from functools import cache
from pathlib import Path

from fastapi import Request, Response
from markdown_it import MarkdownIt
from markupsafe import Markup

from mast_collector.web.pages.rendering import render


@cache
def _sections() -> list[tuple[str, Markup]]:
    """Each with its heading."""
    text = Path(__file__).with_suffix(".md").read_text(encoding="utf-8").removeprefix("# ")
    sections = (section.partition("\n") for section in text.split("\n## "))
    return [(heading, Markup(MarkdownIt().render(body))) for heading, _, body in sections]


def runbooks_page(request: Request) -> Response:
    return render("runbooks.html", request, sections=_sections())
