"""The few steps that matter to some suspicions, written for a model within a fixed size."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from mast_monitor.findings import Finding
from mast_monitor.judge.parts import fields_of, line
from mast_monitor.steps import Step

_CITED, _NEARBY, _GLIMPSE = 700, 250, 100  # characters that are shown of a step
_BYTES_FOR_THE_FIRST, _BYTES_FOR_EACH_MORE = 12_000, 2500
_TOOLS_NAMED = 8
_CALLS_SHOWN = 3
_ALARMS_SHOWN = 3
_LOOK_BACK = 50
_AFTERMATH, _MOST_FILLED = 12, 200  # steps


def excerpt(suspicions: Sequence[Finding], alarms: Sequence[Finding], steps: Sequence[Step]) -> list[str]:
    """Lines in the order of the run. A stretch that is left out is one line, which says what was called in it."""
    quotes: defaultdict[int, list[str]] = defaultdict(list)
    for suspicion in suspicions:
        for evidence in suspicion.evidence:
            quotes[evidence.step].append(evidence.quote)
    room = _BYTES_FOR_THE_FIRST + _BYTES_FOR_EACH_MORE * (len(suspicions) - 1)
    shown: dict[int, str] = {}
    for index, length in _by_importance(suspicions, alarms, steps):
        if 0 <= index < len(steps) and index not in shown:
            text = line({"step": index} | _shortened(steps[index], quotes[index], length if room > 0 else _NEARBY))
            size = len(text.encode(errors="replace"))
            if size <= room or any(index == suspicion.step for suspicion in suspicions):
                shown[index], room = text, room - size
    lines, start = [], 0
    for index in [*sorted(shown), len(steps)]:
        if index > start:
            lines.append(_omitted(steps[start:index]))
        if index in shown:
            lines.append(shown[index])
        start = index + 1
    return lines


def _by_importance(
    suspicions: Sequence[Finding], alarms: Sequence[Finding], steps: Sequence[Step]
) -> Iterator[tuple[int, int]]:
    centres = [suspicion.step for suspicion in suspicions]
    cited = [evidence.step for suspicion in suspicions for evidence in reversed(suspicion.evidence)]
    cited += [index for one in suspicions for index in (one.raised_at, *one.repeats[-1:]) if index not in cited]
    yield from ((index, _CITED) for index in centres)
    yield len(steps) - 1, _NEARBY
    yield from ((index, _CITED if len(cited) <= 3 else _NEARBY) for index in cited)
    for index in [*centres, *cited]:
        yield from ((other, _NEARBY) for other in _call_or_results(index, steps))
    for centre in centres:
        earlier = steps[max(centre - _LOOK_BACK, 1) : centre]
        yield next((step.index for step in reversed(earlier) if step.kind == "person"), centre), _NEARBY
    yield from ((centre + offset, _NEARBY) for offset in (-1, 1) for centre in centres)
    # What is known to have gone wrong often explains what is suspected.
    yield from ((alarm.raised_at - back, _NEARBY) for alarm in alarms[:_ALARMS_SHOWN] for back in (1, 0))
    yield from ((index + offset, _NEARBY) for offset in (-1, 1, -2, 2, -3, 3) for index in (*centres, *cited))
    # A reason for a repeat, or a remedy for a slip, would lie between the cited steps or after them.
    cited += [alarm.raised_at for alarm in alarms[:_ALARMS_SHOWN] if alarm.repeats]
    later = range(min(*centres, *cited), min(max(cited) + _AFTERMATH, len(steps)))
    nearest_first = sorted(later[-_MOST_FILLED:], key=lambda index: min(abs(index - each) for each in cited))
    yield from ((index, _GLIMPSE) for index in nearest_first)


def _call_or_results(index: int, steps: Sequence[Step]) -> Iterator[int]:
    for step in steps[index : index + 1 + _CALLS_SHOWN]:
        if step.asked_at is not None and index in (step.index, step.asked_at):
            yield from (step.asked_at, step.index)


def _shortened(step: Step, quotes: Sequence[str], length: int) -> dict[str, Any]:
    fields = fields_of(step)
    if fields.get("text"):
        fields["text"] = clipped(fields["text"], length, quotes)
    if calls := fields.get("calls"):
        calls.sort(key=lambda call: not any(quote in (call["arguments"] or call["name"]) for quote in quotes))
        fields["calls"] = [
            {key: value and clipped(value, length, quotes) for key, value in call.items()}
            for call in calls[:_CALLS_SHOWN]
        ]
        if others := calls[_CALLS_SHOWN:]:
            fields["more_calls"] = _counted([call["name"] for call in others])
    if fields["agent"] == fields["role"]:
        del fields["agent"]
    return fields


def clipped(text: str, length: int, quotes: Sequence[str] = ()) -> str:
    """Its start and its end, and between them the surroundings of a quote."""
    if len(text) <= length + 20:
        return text
    third = length // 3
    at = next((at for quote in quotes if third < (at := text.find(quote)) + len(quote) and at >= 0), 0)
    if at < third:
        return f"{text[: at + length - third]}…{text[-third:]}" if at + length < len(text) else text
    if at + length >= len(text):
        return f"{text[: third // 2]}…{text[min(at, len(text) - length + third) :]}"
    return f"{text[: third // 2]}…{text[at : at + length - third]}…{text[-third // 2 :]}"


def _omitted(steps: Sequence[Step]) -> str:
    results = [step for step in steps if step.kind == "result"]
    names = [(step.answers.name if step.answers else "code") + (" (failed)" if step.failed else "") for step in results]
    return line({"omitted": f"{steps[0].index}-{steps[-1].index}"} | ({"ran": _counted(names)} if names else {}))


def _counted(names: Sequence[str]) -> str:
    counts = Counter(name[-60:] for name in reversed(names))
    listed = [name if count == 1 else f"{name} x{count}" for name, count in counts.items()]
    return ", ".join(reversed(listed[:_TOOLS_NAMED])) + (", and others" if len(listed) > _TOOLS_NAMED else "")
