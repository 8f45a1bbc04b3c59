import re
import subprocess

import pytest

from dashboards.settings import DashboardSettings
from mast_cli.known_settings import settings_by_part, unknown_keys
from mast_cli.main import build, options
from tests.docs.reference import PAGES, ROOT
from tests.support.collector import MAST_MONITOR

MANUAL = [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *(ROOT / "dashboards").glob("*.md")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_docs_list_the_interface_as_it_is(page):
    assert page.read_text() == PAGES[page](), "run: python -m tests.docs.reference"


def test_every_variable_that_the_docs_and_deployments_name_is_read():
    keys = {"config", *dict(options(build())), *DashboardSettings.model_fields}
    keys |= {key for part in settings_by_part().values() for key in part}
    known = {f"MAST_{key.upper()}" for key in keys} | variables_in((ROOT / "instrumentation/mast_tracer").rglob("*.py"))
    named = variables_in([*MANUAL, *(path for path in (ROOT / "deploy").rglob("*") if path.is_file())])
    assert "MAST_NATS_URL" in named
    assert named - known == set()


def variables_in(paths):
    return {name for path in paths for name in re.findall(r"\bMAST_[A-Z_]*[A-Z]\b", path.read_text())}


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_every_link_in_the_manual_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_an_option_beats_a_variable_which_beats_the_file(tmp_path):
    (tmp_path / "mast.toml").write_bytes(b'\xef\xbb\xbfData-Dir = "from-file"\r\n\r\nidle_secnds = 5\r\n')

    def complaint(*flags, **env):
        command = [MAST_MONITOR, "--config=mast.toml", "replay", "--service=shop", *flags]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True).stderr

    assert "idle_secnds is no setting; did you mean idle_seconds?" in complaint()
    assert "no store in from-file" in complaint()
    assert "no store in from-env" in complaint(MAST_DATA_DIR="from-env")
    assert "no store in from-flag" in complaint("--data-dir=from-flag", MAST_DATA_DIR="from-env")


def test_the_dashboards_keys_may_share_the_file():
    assert unknown_keys(DashboardSettings.model_fields, ()) == []
