"""The stored form of a run's checkpoint. Only the code and the settings that wrote one can use it."""

from typing import Any

import msgspec
import zstandard
from msgspec import Struct

from mast_collector.store.packing.format import encode


class PackedCheckpoint(Struct, array_like=True, gc=False):
    fingerprint: bytes
    span_ids: set[str]
    record_ids: set[str]
    pickled: bytes
    texts: list[Any]  # each as it is, or as the bytes of a payload that refers to stored messages


_decode = msgspec.msgpack.Decoder(PackedCheckpoint).decode


def pack_checkpoint(checkpoint: PackedCheckpoint) -> bytes:
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(encode(checkpoint))


def unpack_checkpoint(payload: bytes) -> PackedCheckpoint | None:
    """None for one that is damaged, or of another version."""
    try:
        return _decode(zstandard.decompress(payload))
    except (ValueError, zstandard.ZstdError):
        return None
