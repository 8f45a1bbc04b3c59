"""A channel's queue and rate limits. They live in the store, so they outlast a restart and hold for a whole fleet."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

import msgspec
import sqlalchemy as sa
from msgspec import Struct

from mast_collector.store.alert_state import covers
from mast_collector.store.changes import RunChange
from mast_collector.store.database import Database
from mast_collector.store.tables.core import findings
from mast_collector.store.tables.outbox import outbox, outbox_holds
from mast_monitor.findings import SEVERITIES, Finding, RunResult

NEWS_SECONDS = 24 * 3600  # nobody is told of anything older, such as an old run that is analysed again
CLAIM_SECONDS = 15  # longer than a call may take
_WHOLE_CHANNEL = ""
_ITS_FINDING = (findings.c.run_id == outbox.c.run_id, findings.c.id == outbox.c.finding_id)
# Such a notice stays queued, as the finding may stand again and is raised only once.
_IS_WITHDRAWN = sa.exists().where(*_ITS_FINDING, findings.c.withdrawn)
_IS_MUTED = sa.exists().where(*_ITS_FINDING, covers(findings.c))


class Notice(Struct):
    """A finding as it was when it was raised."""

    run_id: str
    service: str | None
    version: str | None
    finding: Finding
    is_regression: bool = False  # it reopens a resolved problem


@dataclass(frozen=True, slots=True)
class Pace:
    wait_seconds: float  # for a notice to be joined by others of its topic
    topic_seconds: float  # between two calls about one topic
    call_seconds: float  # between any two calls


class Channel(ABC):
    """A place that findings are sent to."""

    name: ClassVar[str]
    heeds_mutes: ClassVar[bool]
    most_covered: ClassVar[int]  # the notices that one call accounts for
    most_listed: ClassVar[int]  # those of them that it spells out

    def __init__(self, url: str, headers: dict[str, str], pace: Pace) -> None:
        self.url = url
        self.headers = headers
        self.pace = pace

    @abstractmethod
    def topic(self, notice: Notice) -> str | None:
        """What the notice is grouped by, or None if it is not for this channel."""

    @abstractmethod
    def body(self, connection: sa.Connection, listed: Sequence[Notice], count: int) -> bytes:
        """The call about `count` notices of one topic."""


@dataclass(frozen=True, slots=True)
class Call:
    topic: str
    covered: Sequence[int]
    body: bytes


class Outbox:
    def __init__(self, database: Database, channel: Channel) -> None:
        self.channel = channel
        self._database = database
        self._mine = (outbox.c.channel == channel.name) & ~_IS_WITHDRAWN

    def record(self, connection: sa.Connection, changes: Sequence[RunChange], now_ns: int) -> None:
        rows = []
        for change in changes:
            result = change.result
            if now_ns - change.received_ns > NEWS_SECONDS * 10**9:
                continue
            for finding in change.raised:
                notice = Notice(result.run_id, result.service, result.version, finding, finding in change.regressed)
                if (topic := self.channel.topic(notice)) and not self._was_told(connection, result, finding):
                    rows.append(self._row(notice, topic, now_ns))
        if rows:
            connection.execute(outbox.insert(), rows)

    def _was_told(self, connection: sa.Connection, result: RunResult, finding: Finding) -> bool:
        """People hear of one event once: by the alarm that began it, unless that is muted or less severe."""
        cause = next((each for each in result.alarms if each.id == finding.follows), None)
        if not (cause and self.channel.heeds_mutes) or SEVERITIES.index(cause.severity) < SEVERITIES.index(
            finding.severity
        ):
            return False
        is_muted = sa.exists().where(findings.c.run_id == result.run_id, findings.c.id == cause.id, covers(findings.c))
        return not connection.scalar(sa.select(is_muted))

    def _row(self, notice: Notice, topic: str, now_ns: int) -> dict[str, object]:
        return {
            "channel": self.channel.name,
            "topic": topic,
            "queued_ns": now_ns,
            "run_id": notice.run_id,
            "finding_id": notice.finding.id,
            "service": notice.service or "",
            "signature": notice.finding.signature,
            "notice": msgspec.json.encode(notice),
        }

    def claim(self, now_ns: int) -> Call | None:
        """The call that is due, if any. Nobody else can claim one until it is settled or its claim runs out."""
        with self._database.read() as connection:
            topic = self._due_topic(connection, now_ns)
        if topic is None or not self._hold_if_free(now_ns):
            return None
        with self._database.read() as connection:
            query = sa.select(outbox.c.seq, _IS_MUTED.label("is_muted")).where(self._mine, outbox.c.topic == topic)
            rows = connection.execute(query.order_by(outbox.c.queued_ns).limit(self.channel.most_covered)).all()
            wanted = [row.seq for row in rows if not (row.is_muted and self.channel.heeds_mutes)]
            notices = (
                sa.select(outbox.c.notice).where(outbox.c.seq.in_(wanted[: self.channel.most_listed])).order_by("seq")
            )
            listed = [msgspec.json.decode(one, type=Notice) for one in connection.scalars(notices)]
            call = Call(topic, wanted, self.channel.body(connection, listed, len(wanted))) if listed else None
        if not call or len(wanted) < len(rows):
            with self._database.write() as connection:
                self._delete(connection, {row.seq for row in rows}.difference(wanted))
                if not call:
                    self._hold(connection, _WHOLE_CHANNEL, now_ns, 0)
        return call

    def settle(self, call: Call, now_ns: int) -> None:
        with self._database.write() as connection:
            self._delete(connection, call.covered)
            self._hold(connection, call.topic, now_ns, self.channel.pace.topic_seconds)
            self._hold(connection, _WHOLE_CHANNEL, now_ns, self.channel.pace.call_seconds)

    def postpone(self, now_ns: int, seconds: float) -> None:
        with self._database.write() as connection:
            self._hold(connection, _WHOLE_CHANNEL, now_ns, max(seconds, self.channel.pace.call_seconds))

    def expire(self, now_ns: int) -> int:
        """Gives up on notices that have waited too long, and returns their number."""
        with self._database.write() as connection:
            connection.execute(outbox_holds.delete().where(outbox_holds.c.until_ns <= now_ns))
            old = outbox.delete().where(outbox.c.queued_ns < now_ns - NEWS_SECONDS * 10**9)
            connection.execute(old.where(_IS_WITHDRAWN))
            return connection.execute(old.where(self._mine)).rowcount

    def overdue_seconds(self, now_ns: int) -> float:
        """How much longer the oldest notice has waited than grouping explains."""
        with self._database.read() as connection:
            oldest_ns: int | None = connection.scalar(sa.select(sa.func.min(outbox.c.queued_ns)).where(self._mine))
        pace = self.channel.pace
        return max(0, (now_ns - (oldest_ns or now_ns)) / 1e9 - max(pace.wait_seconds, pace.topic_seconds))

    def _due_topic(self, connection: sa.Connection, now_ns: int) -> str | None:
        holds = outbox_holds.c
        held = sa.select(holds.topic).where(holds.channel == self.channel.name, holds.until_ns > now_ns)
        if connection.execute(held.where(holds.topic == _WHOLE_CHANNEL)).first():
            return None
        oldest_ns = sa.func.min(outbox.c.queued_ns)
        topics = sa.select(outbox.c.topic).where(self._mine, outbox.c.topic.not_in(held)).group_by(outbox.c.topic)
        due = topics.having(oldest_ns <= now_ns - int(self.channel.pace.wait_seconds * 1e9))
        topic: str | None = connection.scalar(due.order_by(oldest_ns).limit(1))
        return topic

    def _hold_if_free(self, now_ns: int) -> bool:
        until_ns = now_ns + CLAIM_SECONDS * 10**9
        hold = (
            self._database.insert(outbox_holds)
            .values(channel=self.channel.name, topic=_WHOLE_CHANNEL, until_ns=until_ns)
            .on_conflict_do_update(
                index_elements=list(outbox_holds.primary_key),
                set_={"until_ns": until_ns},
                where=outbox_holds.c.until_ns <= now_ns,
            )
        )
        with self._database.write() as connection:
            return connection.execute(hold.returning(outbox_holds.c.topic)).first() is not None

    def _hold(self, connection: sa.Connection, topic: str, now_ns: int, seconds: float) -> None:
        row = {"channel": self.channel.name, "topic": topic, "until_ns": now_ns + int(seconds * 1e9)}
        connection.execute(self._database.upsert(outbox_holds), row)

    def _delete(self, connection: sa.Connection, numbers: Iterable[int]) -> None:
        connection.execute(outbox.delete().where(outbox.c.seq.in_(list(numbers))))
