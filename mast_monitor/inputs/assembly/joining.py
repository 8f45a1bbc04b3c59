"""An app with no outer span makes a trace of each model call. Those that continue each other are one run."""

import hashlib

from mast_monitor.inputs.assembly.sent import SentMessages
from mast_monitor.inputs.dialects import observe
from mast_monitor.inputs.dialects.observation import Kind
from mast_monitor.inputs.spans import Span


def join(span: Span) -> Span:
    """All calls for one request hold that request and the first tool call that answered it, whose id is its own.

    So each span gives the run's id by itself, on any replica and in any order. A reply of text alone has no id, and
    two people may get the same one: it joins nothing.
    """
    if span.parent_id is not None or span.about or span.run_id != span.trace_id:
        return span
    observation = observe(span)
    if observation.kind is not Kind.MODEL:
        return span
    SentMessages().complete(observation)
    said = (*observation.inputs, *observation.outputs)
    asked = max((index for index, message in enumerate(said) if message.role == "user"), default=None)
    first = None if asked is None else next((message.calls[0] for message in said[asked:] if message.calls), None)
    if asked is not None and first and first.id:
        key = (span.service, observation.session, observation.user_id, said[asked].text, first.name, first.id)
        span.joins = hashlib.blake2b(repr(key).encode(errors="replace"), digest_size=16).hexdigest()
    return span
