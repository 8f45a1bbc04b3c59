import pytest

from tests.support.browsers import HEIGHT, WIDTH, chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, site):
    """Fails its test on a script error, a breach of the content security policy, or a request to another host."""
    faults = []
    with browser.new_context(base_url=site.url, viewport={"width": WIDTH, "height": HEIGHT}) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
        yield page
    assert not faults
