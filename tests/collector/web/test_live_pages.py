"""Pages that update while they are read, in two browser engines."""

import pytest

from tests.support.browsers import chromium_tab, firefox_tab
from tests.support.collector import Collector
from tests.support.page_runs import healthy, looping, paging, spans

pytestmark = pytest.mark.services


@pytest.fixture(scope="module", params=[chromium_tab, firefox_tab])
def tab(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("browser")) as opened:
        yield opened


@pytest.fixture(scope="module")
def site(tab, tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("live") / "data") as running:
        yield running


def begin(site, run_spans):
    site.send(run_spans)
    site.wait_for(run_spans[0].run_id, "running")


def test_an_empty_collector_says_how_to_connect_until_a_run_arrives(tab, collector):
    tab.goto(collector.url)
    tab.wait_for_text("main", f"MAST_ENDPOINT={collector.url} mast-trace")
    tab.wait_for_text("main", f"mast-monitor demo --to {collector.url}")
    collector.send(spans("first", looping()))
    tab.wait_for_text("#problems", "Step repetition")
    collector.stop()
    tab.wait_for_text("#live", "Offline")
    collector.start()
    tab.wait_for_text("#live", "Live")


def test_the_list_updates_in_place_and_spares_what_is_being_typed(tab, site):
    made = spans("listed", looping(), "listed")
    begin(site, made[:4])
    tab.goto(f"{site.url}/runs?service=listed")
    tab.run("void [$('#run-listed').seen = true, $('[name=q]').focus(), $('[name=q]').value = 'half a tho']")
    site.send(made[4:] + spans("listed-next", healthy(), "listed"))
    tab.wait_for_text("#run-listed", "finished")
    tab.wait_for_text("#run-listed", "1.3")
    tab.wait_until("$('#runs tbody tr').id === 'run-listed-next'")
    assert tab.run("[$('#run-listed').seen, document.activeElement.value]") == [True, "half a tho"]


def test_a_live_run_grows_its_alarm_and_keeps_an_opened_fold_open(tab, site):
    made = spans("growing", looping(8), "growing")
    begin(site, made[:4])
    tab.goto(f"{site.url}/runs/growing")
    tab.wait_for_text("#no-findings", "No findings so far")
    site.send(made[4:12])
    tab.wait_for_text("#step-1 mark", '{"order": 7}')
    tab.run("$('.fold summary').click()")
    site.send(made[12:])
    tab.wait_for_text(".facts", "finished")
    assert tab.run("$('#step-14').checkVisibility()")


def test_a_step_that_is_being_read_stays_put_when_its_loop_is_found(tab, site):
    made = spans("read", paging(12) + looping(12)[1:] + paging(20)[25:], "read")
    begin(site, made[:30])  # two rounds, which are not yet a loop
    tab.goto(f"{site.url}/runs/read#step-27")
    top = tab.wait_until("scrollY && $('#step-27')?.getBoundingClientRect().top")
    assert tab.run("!$('.finding.warning')")
    site.send(made[30:])
    tab.wait_for_text(".facts", "finished")
    tab.wait_for_text("#diagnosis", "Step repetition")
    assert tab.run("$('#step-27').checkVisibility()")
    assert tab.run("$('#step-27').getBoundingClientRect().top") == pytest.approx(top, abs=1)
    tab.goto(f"{site.url}/runs/read")
    assert not tab.run("$('#step-27').checkVisibility()")


def test_a_live_run_is_followed_past_each_hundred(tab, site):
    made = spans("followed", paging(320), "followed")
    begin(site, made[:90])
    tab.goto(f"{site.url}/runs/followed")
    site.send(made[90:130])
    tab.wait_until("!!($('#step-5') && $('#step-128'))")
    site.send(made[130:-1])
    tab.wait_until("!!$('#step-480')")
    top = tab.run("($('#step-480').scrollIntoView(), $('#step-480').getBoundingClientRect().top)")
    tab.wait_until("!!$('#step-640') && !$('#step-5')")
    assert tab.run("$('#step-480').getBoundingClientRect().top") == pytest.approx(top, abs=1)
