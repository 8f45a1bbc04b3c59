import os
import subprocess
import sys
import threading

from tests.support.collector import eventually
from tests.support.paths import ROOT
from tests.support.scripted_model import ScriptedModel
from tests.tracer import scripts

EXAMPLE = ROOT / "examples" / "ag2_classic_group.py"


def test_a_looping_group_chat_raises_the_metric_before_it_ends(collector):
    seen = threading.Event()

    def script(request):
        if request.number < 10:
            return scripts.looping(request)
        seen.wait(120)
        return scripts.APPROVAL

    with ScriptedModel(script) as model:
        env = os.environ | model.env | {"MAST_ENDPOINT": collector.url}
        chat = subprocess.Popen([sys.executable, EXAMPLE], env=env, stdout=subprocess.DEVNULL)
        try:
            eventually(lambda: collector.metric("mast_findings_total", mode="1.3") >= 1)
            assert chat.poll() is None
            assert [run["status"] for run in collector.runs()] == ["running"]
        finally:
            seen.set()
            assert chat.wait(60) == 0
    [run] = collector.finished_runs()
    assert {"researcher", "reviewer"} <= set(run["agents"])
    assert run["task"] == "Find the cheapest flight to Lyon on 3 May."
