"""Alarms as plain JSON, or as a Slack message."""

import hashlib
import html
from collections.abc import Sequence
from typing import Any

import httpx
import msgspec
import sqlalchemy as sa

from mast_collector.notify.links import Links
from mast_collector.notify.settings import NotifySettings, parse_headers
from mast_collector.store.outbox import Channel, Notice, Pace
from mast_monitor.taxonomy import MODES

_SLACK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
_SLACK_LISTED = 5
_SLACK_TEXT_LENGTH = 500  # Slack takes 3,000 characters in a block, and escaping can make five of one
_SLACK_URL_LENGTH = 2900


class Webhook(Channel):
    name = "webhook"
    heeds_mutes = True
    most_covered = 10_000
    most_listed = 100

    def __init__(self, url: str, settings: NotifySettings, links: Links) -> None:
        pace = Pace(
            settings.webhook_wait_seconds, settings.webhook_interval_seconds, 60 / settings.webhook_calls_per_minute
        )
        super().__init__(url, {"Content-Type": "application/json"} | parse_headers(settings.webhook_headers), pace)
        self._format = settings.webhook_format or ("slack" if httpx.URL(url).host in _SLACK_HOSTS else "json")
        self._links = links

    def topic(self, notice: Notice) -> str | None:
        if notice.is_regression:  # a call of its own, so that it is not lost among alarms that are no news
            return _digest([notice.service, "regression", notice.finding.signature])
        return _digest([notice.service, notice.finding.mode]) if notice.finding.is_alarm else None

    def body(self, connection: sa.Connection, listed: Sequence[Notice], count: int) -> bytes:
        return msgspec.json.encode(self._slack(listed, count) if self._format == "slack" else self._json(listed, count))

    def _json(self, listed: Sequence[Notice], count: int) -> dict[str, Any]:
        first = listed[0]
        return {
            "event": "regression" if first.is_regression else "alarm",
            "title": _title(first, count),
            "service": first.service,
            "mode": first.finding.mode,
            "name": _mode_name(first),
            "severity": "critical" if any(notice.finding.severity == "critical" for notice in listed) else "warning",
            "count": count,
            "runs_url": self._links.runs_like(first),
            "problem_url": self._links.problem(first) if first.is_regression else None,
            "alarms": [
                {"run_id": notice.run_id, "version": notice.version, "url": self._links.finding(notice)}
                | msgspec.structs.asdict(notice.finding)
                for notice in listed
            ],
        }

    def _slack(self, listed: Sequence[Notice], count: int) -> dict[str, Any]:
        first, shown = listed[0], listed[:_SLACK_LISTED]
        blocks = [_words(_title(first, count)), {"type": "divider"}]
        for notice in shown:
            finding = notice.finding
            quotes = [f"“{evidence.quote}”" for evidence in finding.evidence[-1:]]
            said = f"{finding.agent}, step {finding.step} ({finding.severity}): {finding.summary}"
            blocks.append(_words("\n".join([said, *quotes])))
            blocks.append(_link(self._links.finding(notice), "Open the run"))
        blocks += [{"type": "divider"}, _words(f"Remedy: {first.finding.remedy}")]
        more = f"{count - len(shown)} more, and all such runs" if count > len(shown) else "All such runs"
        blocks.append(_link(self._links.runs_like(first), more))
        if first.is_regression:
            blocks.append(_link(self._links.problem(first), "Open the problem"))
        return {"text": _escaped(_title(first, count)), "mrkdwn": False, "unfurl_links": False, "blocks": blocks}


def _title(notice: Notice, count: int) -> str:
    if notice.is_regression:
        return f"Regressed: {_mode_name(notice)} ({notice.finding.mode}) in {notice.service} is back"
    alarms = "1 alarm" if count == 1 else f"{count} alarms"
    return f"{_mode_name(notice)} ({notice.finding.mode}) in {notice.service}: {alarms}"


def _mode_name(notice: Notice) -> str:
    """A call is about one mode, whose findings may each bear the name of another learned code."""
    mode = MODES.get(notice.finding.mode)
    return mode.name if mode else notice.finding.name


def _digest(values: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(values), digest_size=8).hexdigest()


def _escaped(text: str) -> str:
    return html.escape(text if len(text) <= _SLACK_TEXT_LENGTH else text[:_SLACK_TEXT_LENGTH] + "…", quote=False)


def _words(text: str) -> dict[str, Any]:
    """Text from spans goes in plain blocks only, where it can't mention, link or format."""
    return {"type": "section", "text": {"type": "plain_text", "text": _escaped(text), "emoji": False}}


def _link(url: str, label: str) -> dict[str, Any]:
    text = f"<{html.escape(url, quote=False)[:_SLACK_URL_LENGTH]}|{label}>"
    return {"type": "context", "elements": [{"type": "mrkdwn", "text": text, "verbatim": True}]}
