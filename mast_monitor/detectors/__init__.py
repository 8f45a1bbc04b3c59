"""One file for each detector. A team adds its own through the entry point group `mast_monitor.detectors`."""

from functools import cache
from importlib.metadata import entry_points

from mast_monitor.common.errors import UserError
from mast_monitor.detectors.asked_again import AskedAgain
from mast_monitor.detectors.base import Detector, Signal, quote
from mast_monitor.detectors.declared_rules import ForbiddenTool, OverBudget, SkippedStep
from mast_monitor.detectors.early_stop import EarlyStop
from mast_monitor.detectors.false_approval import FalseApproval
from mast_monitor.detectors.idle_turns import IdleTurns
from mast_monitor.detectors.repeated_call import RepeatedCall
from mast_monitor.detectors.repeated_message import RepeatedMessage
from mast_monitor.detectors.restart import Restart
from mast_monitor.detectors.stalled_instruction import StalledInstruction
from mast_monitor.detectors.unbacked_claim import UnbackedClaim
from mast_monitor.detectors.unchanged_work import IgnoredCorrection, UnchangedWork
from mast_monitor.detectors.unchecked_result import UncheckedResult
from mast_monitor.taxonomy import MODES

__all__ = ["DETECTORS", "Detector", "Signal", "installed", "quote"]

ENTRY_POINTS = "mast_monitor.detectors"

DETECTORS: tuple[type[Detector], ...] = (
    SkippedStep,
    OverBudget,
    ForbiddenTool,
    RepeatedCall,
    RepeatedMessage,
    StalledInstruction,
    UnchangedWork,
    AskedAgain,
    IdleTurns,
    Restart,
    IgnoredCorrection,
    UnbackedClaim,
    EarlyStop,
    UncheckedResult,
    FalseApproval,
)


@cache
def installed() -> tuple[type[Detector], ...]:
    """The built-in detectors, then those of other packages."""
    found = {kind.name: kind for kind in DETECTORS}
    for entry in sorted(entry_points(group=ENTRY_POINTS), key=lambda entry: entry.name):
        try:
            kind = entry.load()
        except Exception as error:
            raise UserError(f"The detector {entry.value} can't be loaded: {error!r}") from error
        is_detector = isinstance(kind, type) and issubclass(kind, Detector)
        if not is_detector or not hasattr(kind, "name") or getattr(kind, "mode", None) not in MODES:
            raise UserError(f"{entry.value} must be a subclass of Detector with a `name` and a MAST `mode` like '1.3'.")
        if found.setdefault(kind.name, kind) is not kind:
            raise UserError(f"{entry.value}: there is a detector named {kind.name} already.")
    return tuple(found.values())
