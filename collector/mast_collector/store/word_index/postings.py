"""A posting is a term's digest and a run's slot in one number. A segment's postings are stored by bucket."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np
import zstandard
from numpy.typing import NDArray

SLOT_BITS = 16
BUCKETS = 256
_SLOT_MASK = 2**SLOT_BITS - 1
_BUCKET_SHIFT = 24  # a digest's first byte is its bucket
_WIDTH = 6

Number = TypeVar("Number", np.int64, np.uint32)
Numbers = NDArray[np.int64]


def bucket_of(digest: int) -> int:
    return digest >> _BUCKET_SHIFT


def without_repeats(ordered: NDArray[Number]) -> NDArray[Number]:
    return ordered.compress(np.concatenate([[True], ordered[1:] != ordered[:-1]])[: len(ordered)])


def unpacked_digests(packed: bytes | bytearray) -> NDArray[np.uint32]:
    return np.frombuffer(packed, "<u4")


def bucket_bodies(digests_by_slot: Iterable[bytes | bytearray]) -> dict[int, bytes]:
    lists = list(map(unpacked_digests, digests_by_slot))
    postings = np.concatenate(lists, dtype=np.int64)  # and from here on in place, as it is megabytes
    postings <<= SLOT_BITS
    postings |= np.repeat(np.arange(len(lists), dtype=np.uint16), list(map(len, lists)))
    postings.sort()
    starts = np.searchsorted(postings, np.arange(1, BUCKETS) << _BUCKET_SHIFT + SLOT_BITS)
    return {bucket: _body(without_repeats(some)) for bucket, some in enumerate(np.split(postings, starts)) if len(some)}


def slots_with(digest: int, body: bytes) -> Numbers:
    planes = _planes(body)
    wanted = np.frombuffer(digest.to_bytes(4, "little"), np.uint8)[:, None]
    slots = planes[:2].compress((planes[2:] == wanted).all(axis=0), axis=1)
    return slots.T.copy().view("<u2").ravel().astype(np.int64)


def only_of_slots(slots: Numbers, body: bytes) -> bytes:
    postings = _postings(body)
    return _body(postings[np.isin(postings & _SLOT_MASK, slots)])


def _body(postings: Numbers) -> bytes:
    """All first bytes, then all second ones, and so on: sorted numbers compress far better that way."""
    return zstandard.compress(postings.astype("<i8").view(np.uint8).reshape(-1, 8)[:, :_WIDTH].T.tobytes(), 1)


def _planes(body: bytes) -> NDArray[np.uint8]:
    return np.frombuffer(zstandard.decompress(body), np.uint8).reshape(_WIDTH, -1)


def _postings(body: bytes) -> Numbers:
    planes = _planes(body)
    whole = np.zeros((planes.shape[1], 8), np.uint8)
    whole[:, :_WIDTH] = planes.T
    return whole.view("<i8").ravel()
