"""Writes a long run's checkpoints, and resumes a run from one. The texts of its steps are not stored again."""

import hashlib
import inspect
import logging
import sys
from importlib.metadata import version
from pathlib import Path

import mast_monitor
from mast_collector.store.packing.checkpoints import PackedCheckpoint, pack_checkpoint, unpack_checkpoint
from mast_collector.store.packing.packer import pack_value
from mast_collector.store.packing.unpacker import Unpacker
from mast_monitor.common.forgetting import Forgotten
from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.freezing import LONG_TEXT, Frozen
from mast_monitor.engine.traced_run import Checkpoint, TracedRun
from mast_monitor.steps import Step

log = logging.getLogger(__name__)


class CheckpointWriter:
    __slots__ = ("_stored", "_written")

    def __init__(self, stored: dict[str, bytes] | None = None, written: int | None = None) -> None:
        self._stored = stored or {}  # texts that the run's steps refer to, each with its payload once that was needed
        self._written = written

    @property
    def stored_size(self) -> int:
        return sum(map(len, self._stored))

    def note_stored(self, step: Step) -> None:
        for text in (step.text, *(call.arguments for call in step.calls)):
            if text and len(text) >= LONG_TEXT:
                self._stored.setdefault(text, b"")

    def next_of(self, traced: TracedRun, fingerprint: bytes) -> bytes | None:
        """None while the last one is good enough."""
        if traced.checkpoint_id in (None, self._written):
            return None
        self._written = traced.checkpoint_id
        try:
            state, span_ids, record_ids = traced.checkpoint()
            texts = [self._reference(text) if text in self._stored else text for text in state.texts]
            return pack_checkpoint(PackedCheckpoint(fingerprint, span_ids, record_ids, state.pickled, texts))
        except Exception:  # it only saves time, so no span is to be set aside for it
            log.exception("Run %r has no checkpoint", traced.run_id)
            return None

    def _reference(self, text: str) -> bytes:
        payload = self._stored[text] = self._stored[text] or pack_value({"text": text}).payload
        return payload


def resume(
    payload: bytes, fingerprint: bytes, engine: Engine, unpacker: Unpacker
) -> tuple[TracedRun, CheckpointWriter] | None:
    packed = unpack_checkpoint(payload)
    if not packed or packed.fingerprint != fingerprint:
        return None
    references = [each for each in packed.texts if isinstance(each, bytes)]
    records = dict(zip(references, list(unpacker.records(references)), strict=True))
    try:
        texts = [records[each]["text"] if isinstance(each, bytes) else each for each in packed.texts]
        traced = TracedRun.resume(Checkpoint(Frozen(packed.pickled, texts), packed.span_ids, packed.record_ids), engine)
    except (Exception, Forgotten) as error:
        log.warning("A checkpoint can't be read, so its run is analysed from the start: %r", error)
        return None
    return traced, CheckpointWriter({record["text"]: each for each, record in records.items()}, traced.checkpoint_id)


def fingerprint_of(engine: Engine) -> bytes:
    """Of all that decides what a run's state looks like: the code, its weights and prices, and the settings."""
    own = [path for path in Path(mast_monitor.__file__).parent.rglob("*.*") if path.suffix in (".py", ".json", ".npz")]
    foreign = [Path(inspect.getfile(sys.modules[name])) for name in sorted(engine.foreign_modules)]
    digest = hashlib.sha256(f"{version('genai-prices')} {engine.settings.model_dump_json()}".encode())
    for path in (*sorted(own), *foreign):
        digest.update(path.read_bytes())
    return digest.digest()
