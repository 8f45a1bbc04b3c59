from msgspec.structs import replace

from mast_monitor.engine.events import events_of
from tests.support.changes import finding


def made(name, severity, step, follows=None):
    return replace(finding(name), severity=severity, step=step, follows=follows)


def test_a_chain_is_filed_under_its_first_alarm_and_ranked_by_its_worst():
    findings = [
        made("alone", "warning", 0, "withdrawn"),
        made("claim", "critical", 9, "loop"),
        made("hint", "info", 3),
        made("loop", "warning", 2, "hint"),
        made("doubt", "info", 1),
    ]
    assert [([one.id for one in event.chain], event.head.id, event.worst.id) for event in events_of(findings)] == [
        (["hint", "loop", "claim"], "loop", "claim"),
        (["alone"], "alone", "alone"),
        (["doubt"], "doubt", "doubt"),
    ]
