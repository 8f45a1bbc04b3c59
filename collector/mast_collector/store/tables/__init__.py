"""Every table. A change here needs a migration."""

from mast_collector.store.tables import core, fleet, indexes, judge, outbox, sessions, triage, words

__all__ = ["core", "fleet", "indexes", "judge", "outbox", "sessions", "triage", "words"]
