"""The list of runs: its filters and its search."""

from collections.abc import Callable

import sqlalchemy as sa

from mast_collector.store.runs import Page, RunFilter, page_of_runs
from mast_collector.store.summaries import stored_tags
from mast_collector.store.tables.core import Words, findings, runs, services
from mast_collector.store.tables.indexes import scanned
from mast_collector.store.tables.triage import run_summaries as summaries
from mast_collector.store.word_index.lookup import WordLookup
from mast_collector.store.word_index.terms import terms_of
from mast_collector.triage.filters import RunSearch
from mast_collector.triage.periods import start_of
from mast_collector.triage.problem_ids import heads_an_event, is_of, key_of
from mast_monitor.common.times import nanoseconds
from mast_monitor.findings import SEVERITIES

Condition = sa.ColumnElement[bool]

_NO_VERSION = "unknown"  # as the metrics call it, whose dashboards link here
_MOST_WORDS = 8
_LONGEST_WORD = 200
_MOST_SERVICES = 500


def matching_runs(connection: sa.Connection, search: RunSearch, limit: int, redacted: Callable[[str], str]) -> Page:
    """`redacted` gives a word, a user's id or a tag as it would have been stored."""
    since_ns, until_ns = (nanoseconds(moment) if moment else None for moment in (search.since, search.until))
    session = search.session or search.session_id or None
    wanted = RunFilter(session_id=session, since_ns=since_ns, until_ns=until_ns).conditions()
    wanted += _of_listing(connection, search)
    if search.period != "all":
        wanted.append(runs.c.first_seen_ns >= start_of(search.period))
    if of_summary := _of_summary(search, redacted):
        wanted.append(scanned(connection, runs.c.run_id).in_(sa.select(summaries.c.run_id).where(*of_summary)))
    if of_finding := _of_finding(connection, search):
        wanted.append(_has_finding(connection, *of_finding))
    if words := search_words(search.q):
        index = WordLookup(connection)
        wanted += [_has_word(connection, index, word, redacted) for word in words]
    return page_of_runs(connection, wanted, limit, search.cursor)


def search_words(q: str) -> list[str]:
    return [word[:_LONGEST_WORD] for word in q.split()[:_MOST_WORDS]]


def spellings_of(word: str, redacted: Callable[[str], str]) -> set[str]:
    """An e-mail address, say, is stored as its pseudonym."""
    return {word, redacted(word)}


def _has_word(connection: sa.Connection, index: WordLookup, word: str, redacted: Callable[[str], str]) -> Condition:
    return sa.or_(
        *(index.run_has(terms_of(spelling)) for spelling in spellings_of(word, redacted)),
        _holds(connection, word, runs.c.task, runs.c.run_id, runs.c.session_id),
        _has_finding(connection, _holds(connection, word, findings.c.summary)),
    )


def _of_listing(connection: sa.Connection, search: RunSearch) -> list[Condition]:
    given = {
        runs.c.service: search.service or None,
        sa.func.coalesce(runs.c.version, _NO_VERSION): search.version or None,
        runs.c.status: search.status,
        runs.c.flagged: search.flagged,
    }
    equal = [(column, value) for column, value in given.items() if value is not None]
    # A column's own index serves it alone. For more, the wide one spares reading the rows.
    is_alone = len(equal) == 1 and not search.q
    return [(column if is_alone else scanned(connection, column)) == value for column, value in equal]


def _of_summary(search: RunSearch, redacted: Callable[[str], str]) -> list[Condition]:
    def has_tag(tag: str) -> Condition:
        return sa.func.replace(summaries.c.tags, sa.literal(stored_tags(tag), Words), "") != summaries.c.tags

    wanted: list[Condition] = [has_tag(tag) | has_tag(redacted(tag)) for tag in search.all_tags]
    if search.user_id:
        wanted.append(summaries.c.user_id.in_([search.user_id, redacted(search.user_id)]))
    return wanted


def _of_finding(connection: sa.Connection, search: RunSearch) -> list[Condition]:
    given = search.model_dump(include={"mode", "agent", "signature", "detector"})
    wanted = [findings.c[name] == value for name, value in given.items() if value]
    if search.severity:
        wanted.append(findings.c.severity.in_(SEVERITIES[SEVERITIES.index(search.severity) :]))
    if search.problem:
        key = key_of(connection, search.problem)
        wanted.append(is_of(findings, key) & heads_an_event(findings) if key else sa.false())
    return wanted


def _has_finding(connection: sa.Connection, *conditions: Condition) -> Condition:
    return scanned(connection, runs.c.run_id).in_(
        sa.select(findings.c.run_id).where(~findings.c.withdrawn, *conditions)
    )


def _holds(connection: sa.Connection, word: str, *columns: sa.Column[str]) -> Condition:
    if connection.dialect.name != "sqlite":
        return sa.or_(*(column.icontains(word, autoescape=True) for column in columns))
    # SQLite's LIKE ignores case by itself, but only that of ASCII letters.
    spellings = {word} if word.isascii() else {word, word.lower(), word.capitalize(), word.upper()}
    return sa.or_(*(column.contains(one, autoescape=True) for column in columns for one in spellings))


def service_names(connection: sa.Connection) -> list[str]:
    query = sa.select(services.c.service).where(services.c.spans_in_runs > 0).order_by(services.c.service)
    return list(connection.scalars(query.limit(_MOST_SERVICES)))
