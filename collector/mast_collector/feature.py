"""The interface of the parts that stand on the stored runs: the judge, the notifications and the index."""

from dataclasses import dataclass

from mast_collector.metrics import Metrics
from mast_collector.settings import CollectorSettings
from mast_collector.store.changes import Listener
from mast_collector.store.database import Database
from mast_monitor.engine.analysis import Engine


@dataclass(frozen=True, slots=True)
class Core:
    settings: CollectorSettings
    database: Database
    engine: Engine
    metrics: Metrics


class Feature(Listener):
    def __init__(self, core: Core) -> None:
        self.core = core

    async def work(self) -> None:
        """Background work, until cancelled. In a fleet it runs on one replica at a time, which may change."""
