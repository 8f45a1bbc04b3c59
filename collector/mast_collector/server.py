"""Runs the collector as a process: its lock, its ports and its shutdown."""

import ctypes
import gc
import ipaddress
import logging
import math
import platform
import socket
import ssl
import sys
from contextlib import suppress
from functools import partial
from typing import Any

import grpc
import uvicorn

from mast_collector.app import Collector
from mast_collector.settings import CollectorSettings
from mast_collector.store.claim import Claim, claim_store
from mast_collector.store.repacking import repack
from mast_collector.web.access.tokens import Right, Tokens
from mast_collector.web.connections import LimitedProtocol
from mast_monitor.common.errors import UserError

log = logging.getLogger(__name__)

_DRAIN_SECONDS = 10
# SQLite gives up the interpreter lock at every row. At the default 5 ms, a busy decoder would starve all queries.
_THREAD_SWITCH_SECONDS = 0.0005
_OTHER_FILES = 512
_M_ARENA_MAX = -8


class _Server(uvicorn.Server):
    def __init__(self, collector: Collector, settings: CollectorSettings, claim: Claim) -> None:
        self._claim = claim
        protocol: Any = partial(LimitedProtocol, settings, collector.count_refusal)
        config = uvicorn.Config(
            collector.app,
            http=protocol,
            ws="none",
            log_config=None,
            access_log=False,
            # Not the usual 5 s: exporters send every 5 s, and would often write to a connection as it closes.
            timeout_keep_alive=math.ceil(settings.slow_client_seconds),
            timeout_graceful_shutdown=_DRAIN_SECONDS,
            ssl_certfile=settings.tls_cert,
            ssl_keyfile=settings.tls_key,
        )
        super().__init__(config)
        self._collector = collector
        self._settings = settings
        self._grpc: grpc.aio.Server | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        assert sockets
        host, port = sockets[0].getsockname()[:2]
        self._grpc = self._bind_grpc(host)
        if self._grpc:
            await self._grpc.start()
        await super().startup(sockets)
        gc.freeze()
        gc.set_threshold(20_000)  # a batch of spans is thousands of objects, and none is in a cycle
        log.info("Listening on %s://%s", "https" if self.config.is_ssl else "http", _address(host, port))

    async def on_tick(self, counter: int) -> bool:
        return self._claim.is_lost or await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        if self._grpc:
            await self._grpc.stop(_DRAIN_SECONDS)
        await super().shutdown(sockets)

    def _bind_grpc(self, host: str) -> grpc.aio.Server | None:
        if not self._settings.grpc_port:
            return None
        address = _address(host, self._settings.grpc_port)
        try:
            server = self._collector.grpc.server(address)
        except RuntimeError as error:
            problem = f"can't listen for gRPC on {address}; pick another --grpc-port, or 0 for none"
            if "grpc_port" in self._settings.model_fields_set:
                raise UserError(problem) from error
            log.warning("gRPC is off: %s", problem)
            return None
        log.info("Listening for OTLP/gRPC on %s", address)
        return server


def serve(settings: CollectorSettings) -> None:
    sys.setswitchinterval(_THREAD_SWITCH_SECONDS)
    _share_one_heap()
    _check_tls(settings)
    family, address = _resolve(settings)
    _check_closed(settings, address[0])
    _allow_files(2 * settings.max_connections + _OTHER_FILES)
    with claim_store(settings) as claim, _listen(family, address) as listener:
        collector = Collector(settings, claim.holder)
        collector.database.despite_damage(partial(repack, collector.database, settings))
        _Server(collector, settings, claim).run([listener])
    if claim.is_lost:
        raise UserError("another collector has taken this database over, so this one has stopped")


def _check_tls(settings: CollectorSettings) -> None:
    if not settings.tls_cert:
        if settings.tls_key:
            raise UserError("--tls-key needs --tls-cert too")
        return
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.tls_cert, settings.tls_key, password="")
    except OSError as error:
        files = " and ".join(str(path) for path in (settings.tls_cert, settings.tls_key) if path)
        raise UserError(f"can't read a PEM certificate and its unencrypted key from {files}: {error}") from error


def _resolve(settings: CollectorSettings) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    host = settings.host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return family, socket.getaddrinfo(host, settings.port, family, socket.SOCK_STREAM)[0][4]
    except (OSError, UnicodeError) as error:
        raise UserError(f"can't listen on {settings.host!r}: {error}") from error


def _check_closed(settings: CollectorSettings, address: str) -> None:
    tokens = Tokens(settings)
    if tokens.are_set:
        for right, what in ((Right.INGEST, "send spans"), (Right.READ, "read the pages, the API or the metrics")):
            if right not in tokens.given:
                log.warning("Nobody can %s: set MAST_%s_TOKEN or MAST_TOKEN", what, right.name)
    elif not ipaddress.ip_address(address).is_loopback:
        danger = f"anyone who can reach {settings.host} could read and delete every run"
        if not settings.allow_anonymous:
            raise UserError(f"with no token, {danger}; set MAST_TOKEN, or pass --allow-anonymous")
        log.warning("No token is set: %s", danger)


def _share_one_heap() -> None:
    """glibc gives each thread a heap, which keeps its largest batch's room. Python's threads take turns anyway."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _allow_files(wanted: int) -> None:
    """The usual limit of 1,024 would run out before `max_connections`, and the store's files with it."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard > 0 else wanted, hard))


def _listen(family: socket.AddressFamily, address: tuple[Any, ...]) -> socket.socket:
    try:
        return socket.create_server(address, family=family, dualstack_ipv6=address[0] == "::")
    except OSError as error:
        raise UserError(f"can't listen on {_address(*address[:2])}: {error.strerror}") from error


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
