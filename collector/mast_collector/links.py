"""The addresses of pages."""

from urllib.parse import quote, urlencode


def link(path: str, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "", [])}
    return f"{path}?{urlencode(given, doseq=True, errors='replace')}" if given else path


def segment(text: str) -> str:
    return quote(text, safe="", errors="replace")


def problem_link(problem_id: str, **query: object) -> str:
    return link(f"/problems/{segment(problem_id)}", **query)


def session_link(session_id: str, **query: object) -> str:
    return _named("/sessions/", session_id, **query)


def run_link(run_id: str, **query: object) -> str:
    return _named("/runs/", run_id, **query)


def _named(folder: str, name: str, **query: object) -> str:
    # Browsers resolve dots in a path, however they are escaped, and routes match no line break.
    if name in (".", "..") or "\n" in name:
        return link(folder, id=name, **query)
    return link(folder + segment(name), **query)
