"""Writes docs/interface.md and docs/settings.md from the code: python -m tests.docs.reference"""

import inspect
import re
import tempfile

import msgspec

import mast_tracer
from mast_cli.known_settings import settings_by_part
from mast_cli.main import build
from mast_collector.app import Collector
from mast_collector.ingest.receiver import SIGNALS
from mast_collector.settings import CollectorSettings
from mast_collector.triage.services import Gap, ServiceReport
from mast_monitor import findings as results
from tests.support.paths import ROOT

INTERFACE = """# The public interface

This page lists what your programs can rely on. Everything here keeps working in later releases, and so do the
[settings](settings.md), the [transcript format](formats.md), the [detector interface](detectors.md#your-own-detector)
and the [pytest fixture](ci.md). A release may add to these, and may correct a wrong result. Every later release opens
an existing store with nothing lost.

Everything else is internal and may change: other Python names, the pages' markup, the wording of reports and the
store's tables.

`python -m tests.docs.reference` writes this page from the code, and refuses to drop an entry.
"""

SETTINGS = """# Settings

This page lists every setting of the collector and the commands. You can give each key as an environment variable
(`idle_seconds` is `MAST_IDLE_SECONDS`) or in an optional TOML file. The same goes for a command's options: `--fail-on`
is `MAST_FAIL_ON` and `fail_on`. An option overrides a variable, and a variable overrides the file.

```sh
mast-monitor --config mast.toml serve   # or set MAST_CONFIG
```

```toml
data_dir = "/var/lib/mast-monitor"
idle_seconds = 1800
```

In a variable, write a list or a table as JSON. The [tracer](tracer.md#settings) and the
[alert rules](alerts.md) have settings of their own. `python -m tests.docs.reference` writes this page.
"""


def _commands(group, prefix="mast-monitor"):
    yield prefix, [flag for parameter in group.params for flag in parameter.opts if flag.startswith("--")]
    for name, command in sorted(getattr(group, "commands", {}).items()):
        yield from _commands(command, f"{prefix} {name}")


def _routes(app):
    yield from ((f"POST {signal.path}", []) for signal in SIGNALS)
    for path, methods in sorted(app.openapi()["paths"].items()):
        for method, operation in methods.items():
            names = [one["name"] for one in operation.get("parameters", ()) if one["in"] == "query"]
            yield f"{method.upper()} {path}", names


def _tracer():
    for name in mast_tracer.__all__:
        member = getattr(mast_tracer, name)
        is_exception = inspect.isclass(member) and issubclass(member, BaseException)
        yield f"mast_tracer.{name}", [] if is_exception else list(inspect.signature(member).parameters)
    yield "mast-trace", []


def _span_attributes():
    sources = [
        *(ROOT / "instrumentation/mast_tracer").rglob("*.py"),
        *(ROOT / "mast_monitor/inputs/dialects").glob("*.py"),
    ]
    sources.append(ROOT / "collector/mast_collector/notify/evaluations.py")
    return [(name, []) for name in sorted({name for path in sources for name in _named_in(path)})]


def _named_in(path):
    return re.findall(r'"(mast\.[a-z_.]+)"', path.read_text())


def _objects():
    kinds = [kind for kind in vars(results).values() if inspect.isclass(kind) and kind.__module__ == results.__name__]
    for kind in (*reversed(kinds), ServiceReport, Gap):
        yield kind.__name__, [field.encode_name for field in msgspec.structs.fields(kind)]


def interface_page():
    with tempfile.TemporaryDirectory() as folder:
        collector = Collector(CollectorSettings(data_dir=folder))
        routes = list(_routes(collector.app))
        collector.close()
    sections = {
        ("Commands", "Command", "Options"): _commands(build()),
        ("Routes", "Route", "Query parameters"): routes,
        ("JSON", "Object", "Fields"): _objects(),
        ("Tracer", "Name", "Arguments"): _tracer(),
        ("Span and event attributes", "Attribute", None): _span_attributes(),
    }
    page = INTERFACE
    for (title, first, second), rows in sections.items():
        page += f"\n## {title}\n\n"
        if second:
            page += f"| {first} | {second} |\n| --- | --- |\n"
            page += "".join(f"| `{name}` | {' '.join(f'`{part}`' for part in parts)} |\n" for name, parts in rows)
        else:
            page += "".join(f"- `{name}`\n" for name, _ in rows)
    return page + "\n## Metrics\n\nAll the names and labels in [Metrics](metrics.md), which a test checks too.\n"


def settings_page():
    page = SETTINGS
    for part, fields in settings_by_part().items():
        page += f"\n## {part}\n\n| Key | Default | Meaning |\n| --- | --- | --- |\n"
        for key, field in fields.items():
            default = field.get_default(call_default_factory=True)
            is_unset = default is None or (not default and not isinstance(default, int | float))
            shown = "" if is_unset else f"`{str(default).lower() if isinstance(default, bool) else default}`"
            page += f"| `{key}` | {shown} | {field.description} |\n"
    return page


def entries(page):
    """Each listed name, alone and with each of its parts."""
    rows = [re.findall(r"`([^`]+)`", line) for line in page.splitlines() if line.startswith(("| `", "- `"))]
    return {(row[0], part) for row in rows for part in row}


PAGES = {ROOT / "docs/interface.md": interface_page, ROOT / "docs/settings.md": settings_page}

if __name__ == "__main__":
    for path, make in PAGES.items():
        fresh = make()
        gone = entries(path.read_text()) - entries(fresh) if path.exists() else set()
        if gone := sorted(entry for entry in gone if make is interface_page or entry[0] == entry[1]):
            raise SystemExit(f"{path.name}: programs may rely on these, so they must stay: {gone}")
        path.write_text(fresh)
