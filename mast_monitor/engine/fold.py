"""What a run's spans come to when they are taken in order: messages, and their analysis. It only moves forward."""

from collections.abc import Callable

from mast_monitor.common.forgetting import Log
from mast_monitor.engine.analysis import Analysis
from mast_monitor.engine.prices import Bill, PriceList
from mast_monitor.inputs.assembly.assembler import Assembler
from mast_monitor.inputs.assembly.tree import Tree
from mast_monitor.inputs.dialects.mast import NUDGER
from mast_monitor.steps import Message


class Fold:
    def __init__(self, tree: Tree, stating_dialects: dict[str, str], prices: PriceList) -> None:
        self.stating_dialects = dict(stating_dialects)
        self.assembler = Assembler(tree, self.stating_dialects)
        self.ledger = self.assembler.ledger
        self.analysis: Analysis | None = None
        self.analysed: Log[Message] = Log()
        self.nudged_at: int | None = None
        self._bill = Bill(prices)

    def begin(self, analysis: Analysis) -> None:
        self.analysis, self.analysed, self.nudged_at = analysis, Log(), None

    def take_analysis_of(self, other: "Fold") -> None:
        """It stands for as long as the messages turn out the same."""
        self.analysis, self.analysed, self.nudged_at = other.analysis, other.analysed, other.nudged_at

    def first_revised(self) -> int | None:
        """The place of the first message that has changed since it was analysed."""
        messages, analysed = self.ledger.messages, self.analysed
        for place in range(self.ledger.unchanged, len(analysed)):
            if place >= len(messages) or messages[place] != analysed[place]:
                return place
        return None

    def analyse(self, is_live: bool, has_time: Callable[[], bool]) -> bool:
        """Returns whether it is done."""
        ledger, analysis, analysed = self.ledger, self.analysis, self.analysed
        assert analysis
        end = ledger.settled if is_live else len(ledger.messages)
        for message in ledger.messages[len(analysed) : end]:
            if not has_time():
                break
            analysis.add(message)
            if message.name == NUDGER and message.role == "system" and self.nudged_at is None:
                self.nudged_at = len(analysed)
            analysed.append(message)
        ledger.unchanged = len(analysed)
        return len(analysed) >= end

    def prepare_for_snapshot(self) -> None:
        assert self.analysis
        self.analysis.pin_steps()
        self.bill()
        self.ledger.messages.pinned = range(len(self.ledger.messages))[:1]  # it tells a late opening
        self.ledger.copied_at = self.ledger.position

    def bill(self) -> Bill:
        """Also of the calls that no step has come of."""
        self._bill.add(self.ledger.usage[self._bill.calls :])
        return self._bill
