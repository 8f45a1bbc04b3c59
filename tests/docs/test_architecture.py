import re
import tomllib

import pytest

from tests.support.paths import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text()
PACKAGES = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"][
    "packages"
]


@pytest.mark.parametrize("package", PACKAGES)
def test_the_picture_shows_the_folders_that_exist(package):
    rows = re.search(rf"^{package}/ .*\n((?:  .*\n)*)", PAGE, re.MULTILINE)[1]
    shown = {name for row in rows.splitlines() for name in re.findall(r"(\w+)/", row.strip().split("  ")[0])}
    assert shown == {module.parent.name for module in (ROOT / package).glob("*/*.py")}
