"""An analyser on a store, with the clock in the test's hands."""

import time
from copy import deepcopy

from mast_collector.analysis.analyser import Analyser
from mast_collector.settings import CollectorSettings
from mast_collector.store.changes import Listener
from mast_collector.store.database import Database
from mast_collector.store.packing.packer import Packer, with_all_parts
from mast_collector.store.packing.unpacker import Unpacker
from mast_collector.store.runs import result_of
from mast_collector.store.spans import StoredSpan, store_spans
from mast_monitor.engine.analysis import Engine
from tests.support.runs import trace_id

GRACE, IDLE = 2, 60


def packed(spans, packer=None):
    packer = packer or Packer()
    return [packer.span(deepcopy(span)) for span in spans]


def unpacked(spans):
    bodies = with_all_parts(message for span in spans for message in span.messages)
    reader = Unpacker(lambda digests: {digest: bodies[digest] for digest in digests})
    return list(reader.spans(span.payload for span in spans))


class Bench(Listener):
    def __init__(self, store, engine=None, **overrides):
        self.engine = engine or Engine()
        self.settings = CollectorSettings(**store, grace_seconds=GRACE, idle_seconds=IDLE, **overrides)
        self.database = Database(self.settings)
        self.changes, self.set_aside = [], []
        self.analyser = None
        self.restart()
        self.now_ns = time.time_ns() + 3600 * 10**9

    def close(self):
        self.analyser.close()
        self.database.close()

    def restart(self):
        if self.analyser:
            self.analyser.close()
        self.analyser = Analyser(self.database, self.engine, self.settings, [self], self.set_aside.append)

    def announce(self, changes):
        self.changes += changes

    def add_to_each_result(self, findings_like):
        """For mixes of findings that no short script brings about."""

        def amend(_connection, results):
            for result in results:
                result.findings += findings_like(result.findings[0])

        self.amend = amend

    def send(self, spans):
        self.take(spans)
        if self.analyser.backlog:
            self.analyser.settle(self.now_ns)

    def take(self, spans):
        """One turn only."""
        store_spans(self.database, some := packed(spans))
        self.analyser.take([StoredSpan.of(span, self.now_ns) for span in some], self.now_ns)

    def wait(self, seconds):
        self.now_ns += seconds * 10**9
        self.analyser.settle(self.now_ns)

    def result(self, name):
        with self.database.read() as connection:
            return result_of(connection, trace_id(name))

    def raised(self):
        return [finding.mode for change in self.changes for finding in change.raised]

    def closed(self):
        return [change.result.status for change in self.changes if change.closed]
