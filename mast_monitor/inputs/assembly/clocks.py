"""Services' clocks differ. Parentage and call ids show by how much, and are trusted first.

Each fact of cause and effect between two services bounds the offset of one's clock from the other's. A clock is moved
only if it breaks such a bound, and no further than it must be.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from copy import copy
from itertools import takewhile
from math import inf

from mast_monitor.inputs.assembly.sent import GoneHistory
from mast_monitor.inputs.dialects.observation import Kind, Observation

# The span that sets the pace, a span of another service, and the least and the most to add to the latter's times.
_Bound = tuple[Observation, Observation, float, float]
Limits = dict[tuple[str, str], tuple[float, float]]  # the same for two services, over all their spans


def limits_of(spans: Mapping[str, Observation], known: Limits) -> Limits:
    limits = dict(known)
    for leader, follower, least, most in (*_by_parentage(spans), *_by_call_ids(spans)):
        if leader.service != follower.service:
            low, high = limits.get((leader.service, follower.service), (-inf, inf))
            limits[leader.service, follower.service] = max(low, least), min(high, most)
    return limits


def offsets_within(limits: Limits) -> dict[str, int]:
    """What to add to each service's times. Services that need nothing are left out."""
    followers = {follower for _, follower in limits}
    by_leader = defaultdict(list)
    for (leading, following), (low, high) in sorted(limits.items()):
        by_leader[leading].append((following, int(max(low, min(0, high)))))
    offsets: dict[str, int] = {}
    for first in sorted(by_leader, key=lambda service: (service in followers, service)):
        waiting = [(first, 0)]
        while waiting:
            service, offset = waiting.pop()
            if service not in offsets:
                offsets[service] = offset
                waiting += ((following, offset + more) for following, more in by_leader.get(service, ()))
    return {service: offset for service, offset in offsets.items() if offset}


def corrected(observation: Observation, offsets: Mapping[str, int]) -> Observation:
    if offset := offsets.get(observation.service):
        observation = copy(observation)
        observation.start_ns += offset
        observation.end_ns += offset
    return observation


def _by_parentage(spans: Mapping[str, Observation]) -> Iterator[_Bound]:
    """A child starts after its parent. It may outlive it, as a queued job does, unless a tool waited for it."""
    for child in spans.values():
        parent = spans.get(child.parent_id or "")
        if parent and parent.service != child.service:
            caller = parent if parent.call else spans.get(parent.parent_id or "", parent)  # past an HTTP client's span
            is_awaited = caller.call is not None and caller.service == parent.service
            yield parent, child, parent.start_ns - child.start_ns, caller.end_ns - child.end_ns if is_awaited else inf


def _by_call_ids(spans: Mapping[str, Observation]) -> Iterator[_Bound]:
    """A tool runs after the reply that asks for it, and before the model call that is sent its result."""
    ran, asked, answered = (defaultdict[str | None, list[Observation]](list) for _ in range(3))
    for span in spans.values():
        if span.call:
            ran[span.call.id].append(span)
        elif span.kind <= Kind.MESSAGES:
            for call in (call for message in span.outputs for call in message.calls):
                asked[call.id].append(span)
            sent = () if isinstance(span.inputs, GoneHistory) else span.inputs  # its bounds are known already
            for result in takewhile(lambda message: message.role == "tool", reversed(sent)):
                answered[result.call_id].append(span)
    for call_id, tools in ran.items():
        is_reused = len({tool.service for tool in tools}) < len(tools) or len(asked[call_id]) > 1
        if call_id is None or is_reused:
            continue
        outer = max(tools, key=lambda tool: (tool.end_ns - tool.start_ns, tool.span_id))
        for tool in tools:
            yield outer, tool, outer.start_ns - tool.start_ns, outer.end_ns - tool.end_ns
            yield from ((reply, tool, reply.end_ns + 1 - tool.start_ns, inf) for reply in asked[call_id])
            yield from ((later, tool, -inf, later.start_ns - tool.end_ns) for later in answered[call_id])
