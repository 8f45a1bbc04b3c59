"""Turns a template into a reply that can load and run nothing but our own files."""

import hashlib
from pathlib import Path

import jinja2
from fastapi import HTTPException, Request, Response
from fastapi.responses import HTMLResponse

from mast_collector import links
from mast_collector.triage.periods import PERIODS
from mast_collector.web.pages import formats
from mast_collector.web.pages.hits import words_to_show
from mast_monitor.engine.events import events_of
from mast_monitor.evaluation.regression_tests import why_no_test
from mast_monitor.taxonomy import MODES

_STATIC = {path.name: path.read_bytes() for path in sorted(Path(__file__).with_name("static").iterdir())}
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= formats.FILTERS | {"segment": links.segment}
_templates.globals |= {
    "MODES": MODES,
    "link": links.link,
    "PERIODS": PERIODS,
    "events_of": events_of,
    "problem_link": links.problem_link,
    "run_link": links.run_link,
    "why_no_test": why_no_test,
    "words_to_show": words_to_show,
    "session_link": links.session_link,
    # In each file's address, so that no browser pairs an old script with a newer page.
    "release": hashlib.sha256(b"".join(_STATIC.values())).hexdigest()[:12],
}


def render(template: str, request: Request | None = None, status: int = 200, **context: object) -> HTMLResponse:
    state = request.state if request else None
    page = _templates.get_template(template).render(signed_in=getattr(state, "signed_in", False), **context)
    return HTMLResponse(page.encode(errors="replace"), status, _HEADERS)


def download(file_name: str, text: str) -> Response:
    headers = _HEADERS | {"Content-Disposition": f'attachment; filename="{file_name}"'}
    return Response(text, headers=headers, media_type="text/x-python")


async def static_file(name: str) -> Response:
    if name not in _STATIC:
        raise HTTPException(404, "no such file")
    headers = _HEADERS | {"Cache-Control": "max-age=86400"}
    return Response(_STATIC[name], headers=headers, media_type=_MEDIA_TYPES[Path(name).suffix])


def compile_templates() -> None:
    """Ahead of the first visitor, who is often in a hurry."""
    for name in _templates.list_templates():
        _templates.get_template(name)
