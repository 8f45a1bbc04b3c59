"""Joins the channels and the alert gauges to the collector."""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from mast_collector.feature import Core, Feature
from mast_collector.metrics import Readings
from mast_collector.notify.alert_gauges import add_alert_gauges
from mast_collector.notify.courier import Courier
from mast_collector.notify.evaluations import Evaluations
from mast_collector.notify.links import Links
from mast_collector.notify.settings import NotifySettings
from mast_collector.notify.webhook import Webhook
from mast_collector.store.changes import RunChange
from mast_collector.store.outbox import Channel, Outbox


class Notifications(Feature):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        logging.getLogger("httpx").setLevel(logging.WARNING)  # it logs each URL, and a webhook's is its password
        metrics = core.metrics
        add_alert_gauges(core.database, metrics)
        notices = metrics.counter("mast_notices", "Findings that left the outbox.", "channel", "outcome")
        failures = metrics.counter("mast_notice_retries", "Calls that failed and will be made again.", "channel")
        metrics.from_store(
            "mast_outbox_overdue_seconds", "How late the oldest unsent finding is.", ["channel"], self._overdue
        )
        self._outboxes = [Outbox(core.database, channel) for channel in _channels(Links.of(core.settings))]
        self._couriers = [Courier(outbox, notices, failures) for outbox in self._outboxes]

    def record(self, connection: sa.Connection, changes: Sequence[RunChange]) -> None:
        for outbox in self._outboxes:
            outbox.record(connection, changes, time.time_ns())

    async def work(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for courier in self._couriers:
                tasks.create_task(courier.work())

    def _overdue(self) -> Readings:
        return [([outbox.channel.name], outbox.overdue_seconds(time.time_ns())) for outbox in self._outboxes]


def _channels(links: Links) -> Iterator[Channel]:
    settings = NotifySettings()
    if settings.webhook_url:
        yield Webhook(settings.webhook_url.get_secret_value(), settings, links)
    if settings.evaluations_url:
        yield Evaluations(settings.evaluations_url.get_secret_value(), settings, links)
