"""What the judge may spend and when. The most that a request can cost is set aside before it is sent."""

import sqlalchemy as sa

from mast_collector.store.database import Database
from mast_collector.store.tables.judge import days, hours, reviews
from mast_monitor.judge.requests import Usage
from mast_monitor.judge.sampling import DAY_NS, HOUR_NS, Pacer
from mast_monitor.judge.settings import JudgeSettings

_FIRST_GUESS = Usage(4500, 500)  # at a review's usage; it counts as one of those that are averaged
_REVIEW_SUMS = ("reviews", "review_input", "review_output")


def spent_today(connection: sa.Connection, now_ns: int) -> tuple[int, float]:
    row = connection.execute(sa.select(days.c.tokens, days.c.cost).where(days.c.day == now_ns // DAY_NS)).first()
    return (row.tokens, row.cost) if row else (0, 0.0)


class Budget:
    def __init__(self, database: Database, settings: JudgeSettings) -> None:
        self._database = database
        self._settings = settings

    def share(self, tokens: float, cost: float) -> float:
        """Of a day's budget, by whichever limit is nearer."""
        settings = self._settings
        return max(tokens / settings.judge_daily_tokens, cost / (settings.judge_daily_cost or float("inf")))

    def share_of(self, usage: Usage) -> float:
        return self.share(usage.total, self._settings.cost(*usage))

    def reserve(self, connection: sa.Connection, usage: Usage, now_ns: int) -> bool:
        """False while the endpoint is to be left alone, or the day's budget lacks room."""
        if (connection.scalar(sa.select(sa.func.max(days.c.paused_until_ns))) or 0) > now_ns:
            return False
        tokens, cost = days.c.tokens + usage.total, days.c.cost + self._settings.cost(*usage)
        fits = [tokens <= self._settings.judge_daily_tokens]
        if self._settings.judge_daily_cost:
            fits.append(cost <= self._settings.judge_daily_cost)
        update = self._day(connection, now_ns).where(*fits).values(tokens=tokens, cost=cost)
        return connection.execute(update).rowcount == 1

    def settle(self, connection: sa.Connection, reserved: Usage, used: Usage, reserved_ns: int) -> None:
        change = Usage(used.input - reserved.input, used.output - reserved.output)
        totals = {"tokens": days.c.tokens + change.total, "cost": days.c.cost + self._settings.cost(*change)}
        connection.execute(self._day(connection, reserved_ns).values(totals))

    def has_room_for_opinions(self, connection: sa.Connection, most: Usage, now_ns: int) -> bool:
        """Their share is capped so that a flood of suspicions leaves the random sample its part."""
        taken = connection.scalar(sa.select(days.c.opinion_share).where(days.c.day == now_ns // DAY_NS)) or 0
        in_all = self.share(*spent_today(connection, now_ns)) + self.share_of(most)
        return taken < self._settings.judge_opinion_share and in_all <= 1

    def count_opinions(self, connection: sa.Connection, usage: Usage, now_ns: int) -> None:
        taken = days.c.opinion_share + self.share_of(usage)
        connection.execute(self._day(connection, now_ns).values(opinion_share=taken))

    def clear_error(self, connection: sa.Connection, now_ns: int) -> None:
        connection.execute(self._day(connection, now_ns).values(last_error=None))

    def count_review(self, connection: sa.Connection, usage: Usage, now_ns: int) -> None:
        sums = {days.c[name]: days.c[name] + added for name, added in zip(_REVIEW_SUMS, (1, *usage), strict=True)}
        connection.execute(self._day(connection, now_ns).values({**sums, days.c.last_error: None}))

    def note_fault(self, connection: sa.Connection, message: str, now_ns: int, pause_seconds: float) -> None:
        until_ns = now_ns + int(pause_seconds * 1e9)
        later = sa.case((days.c.paused_until_ns > until_ns, days.c.paused_until_ns), else_=until_ns)
        connection.execute(self._day(connection, now_ns).values(last_error=message, paused_until_ns=later))

    def pacer(self, connection: sa.Connection, now_ns: int) -> Pacer:
        day, hour = now_ns // DAY_NS, now_ns // HOUR_NS
        sums = [sa.func.coalesce(sa.func.sum(days.c[name]), 0) for name in _REVIEW_SUMS]
        reviewed, *usage = map(int, connection.execute(sa.select(*sums).where(days.c.day >= day - 1)).one())
        review_cost = self.share_of(Usage(*usage).plus(_FIRST_GUESS)) / (reviewed + 1)
        waiting = connection.scalar(sa.select(sa.func.count()).where(reviews.c.due_ns >= 0)) or 0
        left = 1 - self.share(*spent_today(connection, now_ns)) - waiting * review_cost
        recent = sa.select(hours.c.hour, sa.func.sum(hours.c.demand)).where(hours.c.hour >= hour - 1)
        demand: dict[int, float] = dict(connection.execute(recent.group_by(hours.c.hour)).all())
        return Pacer(now_ns, left, review_cost, demand.get(hour - 1, 0), demand.get(hour, 0))

    def _day(self, connection: sa.Connection, now_ns: int) -> sa.Update:
        """An update of that day's row, which is made if need be."""
        empty = {"day": now_ns // DAY_NS, "tokens": 0, "cost": 0, "paused_until_ns": 0} | dict.fromkeys(_REVIEW_SUMS, 0)
        connection.execute(self._database.insert(days).on_conflict_do_nothing(), empty)
        return days.update().where(days.c.day == empty["day"])
