import re

import pytest
from pydantic import ValidationError

from mast_monitor import detectors
from mast_monitor.common.errors import UserError
from mast_monitor.detectors import Signal
from mast_monitor.detectors.settings import DetectorSettings
from mast_monitor.engine.analysis import Engine
from tests.support.paths import ROOT
from tests.support.scripts import alarms, analyse, changed, say, use, user

GUIDE = (ROOT / "docs" / "detectors.md").read_text()
ASK, END = user("Refund order 5."), say("clerk", "That is all.")
LOOP = [ASK, [use("clerk", "get_order", {"id": 5}, "a lamp") for _ in range(3)], END]


@pytest.fixture
def config(tmp_path, monkeypatch):
    def write(text):
        (tmp_path / "mast.toml").write_text(text)
        monkeypatch.setenv("MAST_CONFIG", str(tmp_path / "mast.toml"))

    return write


def test_a_service_overrides_only_what_it_names(config):
    config('repeat_limit = 2\nexempt_tools = ["ping"]\n[services.shop]\nrepeat-limit = 4')
    shop = DetectorSettings().for_service("shop")
    assert (shop.repeat_limit, shop.exempt_tools) == (4, ("ping",))
    assert (alarms(LOOP, service="shop"), alarms(LOOP, service="other")) == ([], ["1.3"])


@pytest.mark.parametrize("value", ["get_*", "ping, GET_ORDER", '["get_order"]'])
def test_exempt_tools_from_the_environment(monkeypatch, value):
    monkeypatch.setenv("MAST_EXEMPT_TOOLS", value)
    assert alarms(LOOP) == []


def test_a_stop_word_in_brackets_is_no_json_list(monkeypatch):
    monkeypatch.setenv("MAST_STOP_WORDS", "[DONE],[END]")
    assert DetectorSettings().stop_words == ("[DONE]", "[END]")


def test_a_signal_names_the_severities_that_there_are():
    with pytest.raises(ValueError, match="info, warning, critical, not 'loud'"):
        Signal("", "clerk", 0, "", [], "loud")


def test_a_detector_can_be_turned_off():
    assert alarms(LOOP, settings={"disabled_detectors": ["repeated-call"]}) == []


def test_mistakes_in_the_settings_are_named(config):
    config("[services.shop]\nrepeat_limt = 4")
    with pytest.raises(ValidationError, match="repeat_limt"):
        Engine()
    config('disabled_detectors = ["loops"]')
    with pytest.raises(UserError, match="no detector is named loops"):
        Engine()


def test_the_guides_settings_are_valid(config):
    for example in re.findall(r"```toml\n(?!\[project)(.*?)```", GUIDE, re.DOTALL):
        config(example)
        assert Engine().settings.model_fields_set


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"clerk": ["get_*", "refund"]}, []),
        ({"Clerk": ["get_*"]}, ["1.2"]),
        ({"manager": ["refund"]}, []),
        ({"manager": ["refund"], "*": ["get_*"]}, ["1.2"]),
    ],
)
def test_which_agent_may_use_which_tool(rules, expected):
    turns = [ASK, use("clerk", "get_order", {}, "a lamp"), use("clerk", "refund", {}, "ok"), END]
    assert alarms(turns, settings={"allowed_tools": rules}) == expected


def test_a_span_whose_agent_is_not_yet_named_breaks_no_rule():
    turns = changed([ASK, use(None, "refund", {}, "ok"), END], span_id="a1")
    assert alarms(turns, settings={"allowed_tools": {"*": []}}) == []


@pytest.mark.parametrize(("result", "expected"), [("ok", []), ("Error: down", ["1.1"]), (None, ["1.1"])])
def test_what_must_happen_before_the_end_or_before_a_call(result, expected):
    turns = [ASK, use("clerk", "verify_user", {}, result) if result else [], use("clerk", "refund", {}, "ok"), END]
    assert alarms(turns, settings={"required_tools": ["verify_*"]}) == expected
    assert alarms(turns, settings={"tool_prerequisites": {"refund": ["verify_user"]}}) == expected


def test_an_agent_that_must_take_a_turn():
    rule = {"required_agents": ["auditor"]}
    assert (alarms(ASK, END, settings=rule), alarms(ASK, say("auditor", "Fine."), END, settings=rule)) == (["1.1"], [])


@pytest.mark.parametrize(
    ("key", "used"), [("budget_steps", 6), ("budget_tool_calls", 2), ("budget_tokens", 60), ("budget_seconds", 5)]
)
def test_a_budget_may_be_used_but_not_exceeded(key, used):
    turns = changed([ASK, use("clerk", "a", {}, "1"), use("clerk", "b", {}, "2"), END], tokens=10)
    for second, message in enumerate(turns, 1):
        message.time_ns = second * 10**9
    assert (alarms(turns, settings={key: used}), alarms(turns, settings={key: used - 1})) == ([], ["1.1"])


@pytest.fixture
def install(tmp_path, monkeypatch, request):
    """Puts a package with one detector on the path, as pip would."""
    name = re.sub(r"\W", "_", request.node.name)

    def package(source, target):
        (tmp_path / f"{name}.py").write_text(source)
        (metadata := tmp_path / "ours-1.0.dist-info").mkdir()
        (metadata / "METADATA").write_text("Name: ours\nVersion: 1.0")
        (metadata / "entry_points.txt").write_text(f"[mast_monitor.detectors]\nours = {name}:{target}")
        monkeypatch.syspath_prepend(tmp_path)
        detectors.installed.cache_clear()

    yield package
    detectors.installed.cache_clear()


def test_the_guides_own_detector_runs_through_its_entry_point(install):
    install(re.search(r"```python\n(.*?)```", GUIDE, re.DOTALL)[1], "PromisedDiscount")
    [finding] = analyse(ASK, say("clerk", "You get a discount of 50%.")).findings
    assert (finding.detector, finding.mode, finding.step) == ("promised-discount", "1.1", 1)


@pytest.mark.parametrize("source", ["", "Ours = 1", "from mast_monitor.detectors import Detector as Ours"])
def test_an_entry_point_that_is_no_detector_is_refused(install, source):
    install(source, "Ours")
    with pytest.raises(UserError, match=":Ours"):
        Engine()
