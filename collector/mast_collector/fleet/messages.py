"""How spans are put into NATS messages."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from mast_collector.store.packing.format import PackedSpan, encode
from mast_collector.store.packing.packer import with_all_parts
from mast_collector.store.packing.unpacker import Unpacker
from mast_collector.store.runs import shard_of

MESSAGE_BYTES = 256 * 2**10  # well under the 1 MiB that NATS allows by default
FRAME_BYTES = 1024  # room for headers and for the envelope


class Envelope(msgspec.Struct):
    spans: list[msgspec.Raw] = []  # whole
    stored: list[tuple[str, str]] = []  # run and span ids of spans that went straight to the store


open_envelope = msgspec.msgpack.Decoder(Envelope).decode


def made_whole(span: PackedSpan) -> PackedSpan:
    if not span.messages:
        return span
    bodies = with_all_parts(span.messages)
    (whole,) = Unpacker(lambda digests: {digest: bodies[digest] for digest in digests}).spans([span.payload])
    return PackedSpan(span.run_id, span.span_id, span.service, encode(whole))


def fits(span: PackedSpan, max_bytes: int) -> bool:
    return not span.messages and len(span.payload) <= max_bytes - FRAME_BYTES


def envelopes(spans: Iterable[tuple[PackedSpan, bool]], partitions: int, max_bytes: int) -> list[tuple[int, bytes]]:
    """Each with its partition. Takes the spans with whether each is stored already."""
    filled: defaultdict[int, list[Envelope]] = defaultdict(list)
    room: defaultdict[int, int] = defaultdict(int)
    for span, is_stored in spans:
        partition = shard_of(span.run_id) % partitions
        size = len(encode((span.run_id, span.span_id)) if is_stored else span.payload)
        if size > room[partition]:
            filled[partition].append(Envelope())
            room[partition] = min(MESSAGE_BYTES, max_bytes - FRAME_BYTES)
        room[partition] -= size
        if is_stored:
            filled[partition][-1].stored.append((span.run_id, span.span_id))
        else:
            filled[partition][-1].spans.append(msgspec.Raw(span.payload))
    return [(partition, encode(one)) for partition, some in filled.items() for one in some]
