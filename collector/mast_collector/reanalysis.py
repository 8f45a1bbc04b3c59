"""Stores fresh results for old runs, whether or not a collector is serving."""

from collections.abc import Collection
from contextlib import closing

from mast_collector.app import Collector
from mast_collector.settings import CollectorSettings
from mast_collector.store.claim import StoreInUseError, claim_store
from mast_collector.store.database import Database
from mast_collector.store.runs import mark_due


def save(settings: CollectorSettings, run_ids: Collection[str]) -> bool:
    """Returns False if a serving collector has the work instead: it does it at once, with its own settings."""
    with closing(Database(settings, create=False)) as database, database.write() as connection:
        mark_due(connection, run_ids)
    try:
        with claim_store(settings.model_copy(update={"nats_url": None})), closing(Collector(settings)) as collector:
            collector.analyser.settle(0)
    except StoreInUseError:
        return False
    return True
