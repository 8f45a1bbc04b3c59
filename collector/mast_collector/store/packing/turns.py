"""A turn's summary as it is stored."""

import zlib
from collections.abc import Sequence

import msgspec

from mast_monitor.engine.turns import Earlier, Turn

_decode = msgspec.msgpack.Decoder(Turn).decode


def pack_turn(turn: Turn) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(turn), 1)


def unpack_turns(summaries: Sequence[bytes]) -> Earlier:
    return tuple(_decode(zlib.decompress(summary)) for summary in summaries)
