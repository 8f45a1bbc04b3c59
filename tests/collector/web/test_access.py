"""Tokens, the login, TLS, and other sites."""

import subprocess
import time

import grpc
import httpx
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from starlette.datastructures import Headers

from mast_collector.server import serve
from mast_collector.settings import CollectorSettings
from mast_collector.settings.access import AccessSettings
from mast_collector.web.access.sites import Sites
from mast_collector.web.access.tokens import SESSION_SECONDS, Right, Tokens, new_session
from mast_monitor.common.errors import UserError
from tests.support.collector import Collector, free_port

TOKENS = {"token": "all", "ingest_token": "send", "read_token": "read", "admin_token": "admin"}
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


@pytest.fixture(scope="module")
def closed(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("access") / "data", grpc_port=free_port(), **TOKENS) as running:
        yield running


@pytest.fixture
def stranger(closed):
    with httpx.Client(base_url=closed.url, trust_env=False, verify=False, timeout=60) as client:
        yield client


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [
        ("POST", "/v1/traces", {"all", "send"}),
        ("POST", "/v1/logs", {"all", "send"}),
        ("POST", "/v1/findings", {"all", "send"}),
        ("GET", "/api/v1/runs", {"all", "read", "admin"}),
        ("GET", "/metrics", {"all", "read", "admin"}),
        ("GET", "/", {"all", "read", "admin"}),
        ("GET", "/openapi.json", {"all", "read", "admin"}),
        ("DELETE", "/api/v1/runs/none", {"all", "admin"}),
        ("PUT", "/api/v1/mutes", {"all", "admin"}),
    ],
)
def test_each_token_gives_its_own_rights_only(stranger, method, path, allowed):
    for token in ("all", "send", "read", "admin", "wrong", None):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        status = stranger.request(method, path, json={}, headers=headers).status_code
        refusal = None if token in allowed else 403 if token in TOKENS.values() else 401
        assert (status if status in (401, 403) else None) == refusal, token


def test_probes_and_the_login_page_are_open(stranger):
    for path in ("/healthz", "/readyz", "/login", "/static/pages.css"):
        assert stranger.get(path).status_code == 200
    assert stranger.head("/healthz").status_code == 200
    assert stranger.get("/static/%2e%2e/api/v1/runs").status_code == 404


def test_an_exporter_is_told_why_in_its_own_encoding(closed, stranger):
    before = closed.metric("mast_requests_refused_total", reason="unauthenticated")
    reply = stranger.post("/v1/traces", headers={"content-type": "application/x-protobuf"})
    assert "MAST_INGEST_TOKEN" in Status.FromString(reply.content).message
    assert closed.metric("mast_requests_refused_total", reason="unauthenticated") == before + 1


def test_grpc_needs_the_right_to_send(closed):
    with grpc.insecure_channel(f"127.0.0.1:{closed.settings['grpc_port']}") as channel:
        export = channel.unary_unary(EXPORT)
        assert export(b"", metadata=[("authorization", "Bearer send")]) == b""
        for metadata, code in (([], "UNAUTHENTICATED"), ([("authorization", "Bearer read")], "PERMISSION_DENIED")):
            with pytest.raises(grpc.RpcError) as refusal:
                export(b"", metadata=metadata)
            assert refusal.value.code().name == code


def test_a_link_survives_the_login_and_the_cookie_gives_the_tokens_rights(stranger):
    link = "/runs/a%2Fb?finding=x&y=%26"
    login = stranger.get(link, headers={"accept": "text/html"}).headers["location"]
    assert stranger.post(login, data={"token": "wrong"}).status_code == 401
    assert "may only send" in stranger.post(login, data={"token": "send"}).text
    reply = stranger.post(login, data={"token": "read"})
    assert reply.headers["location"] == link
    assert "HttpOnly" in reply.headers["set-cookie"]
    assert "read" not in reply.headers["set-cookie"]
    assert stranger.get("/api/v1/runs").status_code == 200
    assert stranger.delete("/api/v1/runs/none").status_code == 403
    stranger.post("/logout")
    assert stranger.get("/api/v1/runs").status_code == 401


@pytest.mark.parametrize(
    "target", ["//other.example", "/\\other.example", "https://other.example", "/\t/other.example"]
)
def test_the_login_leads_to_no_other_site(stranger, target):
    assert stranger.post("/login", params={"next": target}, data={"token": "all"}).headers["location"] == "/"


def test_a_session_ends_with_its_time_or_its_token(monkeypatch):
    tokens, cookie = Tokens(AccessSettings(token="all\n")), new_session("all")
    assert tokens.of_session(cookie) == Right.READ | Right.CHANGE
    assert not tokens.of_session(f"9{cookie}")
    assert not Tokens(AccessSettings(token="new")).of_session(cookie)
    later = time.time() + SESSION_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert not tokens.of_session(cookie)


@pytest.mark.parametrize(
    ("method", "headers", "is_refused"),
    [
        ("POST", {}, False),
        ("POST", {"origin": "http://mast:4318"}, False),
        ("POST", {"origin": "https://mast.example.com"}, False),
        ("POST", {"origin": "http://proxy.example", "x-forwarded-host": "proxy.example"}, False),
        ("POST", {"origin": "https://proxy.example", "sec-fetch-site": "same-origin"}, False),
        ("POST", {"origin": "http://mast:3000"}, True),
        ("POST", {"origin": "null"}, True),
        ("POST", {"origin": "http://["}, True),
        ("POST", {"sec-fetch-site": "same-site", "sec-fetch-dest": "document"}, True),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}, False),
        ("GET", {"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"}, True),
    ],
)
def test_what_counts_as_another_site(method, headers, is_refused):
    sites = Sites(AccessSettings(public_url="https://mast.example.com/"), "127.0.0.1")
    assert sites.is_cross_site(method, Headers({"host": "mast:4318"} | headers)) == is_refused


def test_which_host_names_are_our_own():
    sites = Sites(AccessSettings(public_url="https://mast.example.com", allowed_hosts=["*.corp.example"]), "127.0.0.1")
    own = [
        "localhost:4318",
        "[::1]:4318",
        "10.0.0.7",
        "collector",
        "mast.ops.svc",
        "MAST.example.com",
        "a.corp.example",
    ]
    assert [host for host in own if not sites.is_own_name(host)] == []
    assert not any(map(sites.is_own_name, ["other.example", "localhost.other.example", "127.0.0.1.other.example:4318"]))


def test_another_site_gets_nothing_from_a_collector_with_no_token(collector):
    rebound = {"host": "other.example:4318"}
    assert collector.http.get("/api/v1/runs", headers=rebound).status_code == 403
    from_page = rebound | {"origin": "http://other.example:4318"}
    assert collector.http.post("/v1/traces", json={}, headers=from_page).status_code == 403
    assert collector.http.post("/v1/traces", json={}, headers={"origin": "http://other.example"}).status_code == 403
    assert collector.http.post("/v1/traces", json={}, headers=rebound).status_code == 200  # an exporter, by any name
    assert collector.http.get("/readyz", headers=rebound).status_code == 200


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"host": "0.0.0.0"}, "set MAST_TOKEN, or pass --allow-anonymous"), ({"tls_cert": __file__}, "PEM certificate")],
)
def test_an_unsafe_or_broken_setup_is_refused_before_anything_is_opened(tmp_path, settings, cause):
    with pytest.raises(UserError, match=cause):
        serve(CollectorSettings(data_dir=tmp_path / "data", **settings))
    assert not (tmp_path / "data").exists()


@pytest.mark.slow
def test_tls_on_both_ports(tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run(request, check=True, capture_output=True)
    port = free_port()
    with Collector(tmp_path / "data", tls_cert=certificate, tls_key=key, grpc_port=port, token="all") as collector:
        trusted = grpc.ssl_channel_credentials(certificate.read_bytes())
        exporter = OTLPSpanExporter(f"127.0.0.1:{port}", credentials=trusted, headers={"authorization": "Bearer all"})
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        provider.get_tracer("test").start_span("span").end()
        provider.shutdown()
        assert collector.metric("mast_spans_total") == 1
        assert "Secure" in collector.http.post("/login", data={"token": "all"}).headers["set-cookie"]


def test_signing_out_ends_that_login_for_good_and_no_other(store):
    with Collector(**store, token="all") as collector:

        def ask(method, path, cookie="", **more):
            headers = {"cookie": f"mast_session={cookie}"}
            return httpx.request(method, collector.url + path, headers=headers, trust_env=False, **more)

        mine, theirs = (ask("POST", "/login", data={"token": "all"}).cookies["mast_session"] for _ in range(2))
        assert ask("GET", "/api/v1/runs", mine).status_code == 200
        ask("POST", "/logout", mine)
        collector.stop()
        collector.start()
        assert [ask("GET", "/api/v1/runs", cookie).status_code for cookie in (mine, theirs)] == [401, 200]
