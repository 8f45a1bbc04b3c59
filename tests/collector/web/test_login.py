"""The login and the defence against other sites, in a real browser."""

import json

import pytest

from mast_monitor.inputs.otlp.encode import traces_request
from tests.support.collector import Collector
from tests.support.runs import healthy, looping, trace_id

pytestmark = pytest.mark.services

TRY_TO_REACH = """async ([url, body]) => {
  const attempt = (path, options) =>
    fetch(url + path, {credentials: "include", ...options}).then(reply => reply.type, () => "blocked");
  return [
    await attempt("/api/v1/runs"),
    await attempt("/v1/traces", {method: "POST", mode: "no-cors", body}),
    await attempt("/logout", {method: "POST", mode: "no-cors"}),
  ];
}"""


def test_a_link_survives_the_login_and_another_site_cannot_use_the_cookie(browser, tmp_path):
    with Collector(tmp_path / "data", token="all") as collector, browser.new_context() as context:
        collector.send(looping("run"))
        collector.wait_for(trace_id("run"))
        context.set_default_timeout(120_000)
        page, link = context.new_page(), f"{collector.url}/runs/{trace_id('run')}#step-3"
        page.goto(link)
        page.get_by_label("Token").fill("all")
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(link)

        page.goto(collector.url.replace("127.0.0.1", "localhost") + "/healthz")  # to a browser, another site
        spans = json.dumps(traces_request(healthy("planted")))
        assert page.evaluate(TRY_TO_REACH, [collector.url, spans]) == ["blocked"] * 3
        assert collector.metric("mast_requests_refused_total", reason="cross-site") == 3
        with page.expect_navigation():
            page.evaluate("link => { location.href = link }", link)
        assert "Step repetition" in page.content()
