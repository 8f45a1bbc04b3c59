"""Assembles the collector."""

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version

import sqlalchemy as sa
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware import Middleware

from mast_collector.analysis.analyser import Analyser
from mast_collector.analysis.local_pipeline import LocalPipeline
from mast_collector.feature import Core, Feature
from mast_collector.indexing import Indexing
from mast_collector.ingest.admission import Admission
from mast_collector.ingest.pipeline import Pipeline
from mast_collector.ingest.receiver import Receiver
from mast_collector.ingest.refusals import refusal_counter, store_unavailable
from mast_collector.judging.feature import Judging
from mast_collector.metrics import Metrics
from mast_collector.notify.feature import Notifications
from mast_collector.settings import CollectorSettings
from mast_collector.store.database import Database
from mast_collector.store.pseudonym_key import forget_stored_key, key_in_folder
from mast_collector.store.retention import Retention
from mast_collector.store.runs import active_runs, catch_up
from mast_collector.store.spans import analysed_up_to
from mast_collector.web.access.gate import Gate
from mast_collector.web.access.login import login_routes
from mast_collector.web.access.sites import Sites
from mast_collector.web.access.tokens import Tokens
from mast_collector.web.api.deletion import deletion_routes
from mast_collector.web.api.health import health_routes
from mast_collector.web.api.problems import problem_routes
from mast_collector.web.api.runs import run_routes
from mast_collector.web.api.services import service_routes
from mast_collector.web.api.triage import change_routes, report_routes
from mast_collector.web.bodies import Bodies
from mast_collector.web.invalid_requests import invalid_request
from mast_collector.web.otlp_grpc import GrpcIngest
from mast_collector.web.otlp_http import otlp_routes
from mast_collector.web.pages.rendering import compile_templates
from mast_collector.web.pages.routes import Pages
from mast_collector.web.replies import json_reply, refusal_reply
from mast_monitor.common.errors import UserError
from mast_monitor.engine.analysis import Engine

log = logging.getLogger(__name__)

FEATURES: tuple[type[Feature], ...] = (Judging, Notifications, Indexing)
_LEAD_POLL_SECONDS = 0.2
_LIMITS_POLL_SECONDS = 1
_REPAIR_PAUSE_SECONDS = 10


class Collector:
    def __init__(self, settings: CollectorSettings, holder: str | None = None) -> None:
        self.database = Database(settings, holder=holder)
        metrics = Metrics(settings.max_label_values, lambda: self.database.ask(active_runs))
        engine = Engine(on_fault=lambda detector: metrics.detector_errors.labels(detector).inc())
        core = Core(settings, self.database, engine, metrics)
        self.features = [feature(core) for feature in FEATURES]
        self.analyser = Analyser(self.database, engine, settings, [metrics, *self.features], metrics.set_aside.inc)
        self.pipeline = self.database.despite_damage(lambda: _pipeline(core, self.analyser))
        self._leads = metrics.leads
        self._repairs = metrics.store_repairs
        metrics.backlog.set_function(lambda: self.pipeline.backlog)
        metrics.watch_analysis(lambda: self.analyser.pid)
        self._settings = settings
        self._retention = Retention(self.database, settings, metrics.count_deleted)
        about = "The store's size, as retention last measured it."
        metrics.from_store("mast_store_bytes", about, [], lambda: [((), self._retention.size)])
        self._admission = Admission(self.database, settings, lambda: self.pipeline.backlog)
        receiver = Receiver(self.pipeline, self._admission, settings, metrics)
        self.count_refusal = count = refusal_counter(metrics.refused_requests)
        tokens = Tokens(settings)
        self.grpc = GrpcIngest(receiver, tokens, settings, count)

        # FastAPI's documentation pages are off: they load scripts from another site.
        self.app = FastAPI(
            title="mast-monitor",
            version=version("mast-monitor"),
            docs_url=None,
            redoc_url=None,
            lifespan=self._lifespan,
            telemetry={"tracing": False, "metrics": False, "logs": False},
            routes=[*otlp_routes(receiver, settings)],
            middleware=[
                Middleware(Gate, self.database, tokens, Sites(settings, settings.host), count),
                Middleware(Bodies, settings, count),
            ],
            exception_handlers={
                UserError: _bad_request,
                RequestValidationError: invalid_request,
                sa.exc.SQLAlchemyError: _store_unavailable,
            },
        )
        for router in (
            login_routes(self.database, tokens, settings.public_url, count),
            health_routes(self.database, self._admission, self.pipeline, metrics.registry),
            Pages(core, self._redacted).routes(),
            problem_routes(self.database),
            change_routes(self.database),
            report_routes(self.database),
            service_routes(self.database),
            deletion_routes(self.database, metrics.count_deleted),
            # Last, as a run's id may hold slashes and so matches any longer path.
            run_routes(self.database, self._redacted),
        ):
            self.app.include_router(router)

    @asynccontextmanager
    async def _lifespan(self, _app: FastAPI) -> AsyncIterator[None]:
        if self._settings.role != "receiver":
            self.analyser.start()
        self.pipeline.start()
        work = (
            self._work_while_leading(),
            self._watch_limits(),
            self._tend_store(),
            asyncio.to_thread(compile_templates),
        )
        background = [asyncio.create_task(one) for one in work]
        try:
            yield
        finally:
            for task in background:
                task.cancel()
            await asyncio.wait(background)
            await asyncio.to_thread(self.pipeline.stop)
            self.close()

    def _redacted(self, text: str) -> str:
        redactor = self._settings.redactor(self.pipeline.pseudonym_key)
        return redactor.text(text) if redactor else text

    def close(self) -> None:
        self.analyser.close()
        self.database.close()

    async def _watch_limits(self) -> None:
        while True:
            with suppress(sa.exc.SQLAlchemyError, OSError):  # the last look stands
                await asyncio.to_thread(self._admission.refresh)
            await asyncio.sleep(_LIMITS_POLL_SECONDS)

    async def _tend_store(self) -> None:
        repairs = 0
        while True:
            await asyncio.sleep(_LIMITS_POLL_SECONDS)
            try:
                if self.database.is_damaged:
                    await asyncio.to_thread(self.database.repair)
                elif repairs < self.database.repairs:
                    await asyncio.to_thread(self._catch_up)
                    self._repairs.inc()
                    repairs += 1
                elif self.database.holds_deleted_text:
                    await asyncio.to_thread(self.database.release_space)
            except (sa.exc.SQLAlchemyError, sqlite3.Error, OSError) as error:
                log.error("Can't put the store in order, and will try again: %s", error)
                await asyncio.sleep(_REPAIR_PAUSE_SECONDS)

    def _catch_up(self) -> None:
        with self.database.write() as connection:
            catch_up(connection, 0, analysed_up_to(connection))

    async def _work_while_leading(self) -> None:
        workers: list[Feature | Retention] = [*self.features, self._retention]
        while True:
            while not self._leads.is_set():
                await asyncio.sleep(_LEAD_POLL_SECONDS)
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(_keep_working(one)) for one in workers]
                while self._leads.is_set():
                    await asyncio.sleep(_LEAD_POLL_SECONDS)
                for task in tasks:
                    task.cancel()


def _pipeline(core: Core, analyser: Analyser) -> Pipeline:
    if not core.settings.needs_key:
        forget_stored_key(core.database)
    if not core.settings.nats_url:
        key = key_in_folder(core.database, core.settings.data_dir) if core.settings.needs_key else None
        return LocalPipeline(core.database, analyser, core.metrics, key)
    try:
        from mast_collector.fleet.pipeline import FleetPipeline
    except ImportError as error:
        raise UserError("NATS needs the `fleet` extra: pip install '.[fleet]'") from error
    return FleetPipeline(core.database, analyser, core.metrics, core.settings)


async def _keep_working(feature: Feature | Retention) -> None:
    while True:
        try:
            return await feature.work()
        except Exception:
            log.exception("%s failed, and will start again", type(feature).__name__)
            await asyncio.sleep(5)


async def _bad_request(_request: Request, error: UserError) -> Response:
    return json_reply({"detail": str(error)}, 400)


async def _store_unavailable(request: Request, error: sa.exc.SQLAlchemyError) -> Response:
    return refusal_reply(request, store_unavailable(error))
