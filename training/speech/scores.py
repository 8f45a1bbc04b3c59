"""Precision and recall for each act."""

from collections.abc import Sequence

from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.speech.model import Model
from training.speech.examples import Example


def table(model: Model, unseen: Sequence[Example]) -> str:
    read = model.read([each.text for each in unseen])
    lines = [f"{'':10} sentences  sure: precision recall  likely: precision recall"]
    for name, acts in (*((str(act.name).lower(), [act]) for act in Act), ("all", list(Act))):
        true = {(number, act) for number, each in enumerate(unseen) for act in acts if act in each.acts}
        figures = []
        for certainty in ("sure", "likely"):
            said = {
                (number, act) for number, each in enumerate(read) for act in acts if act in getattr(each, certainty)
            }
            figures.append(f"{len(said & true) / max(len(said), 1):16.2f} {len(said & true) / max(len(true), 1):6.2f}")
        if true:
            lines.append(f"{name:10} {len(true):9} " + "  ".join(figures))
    return "\n".join(lines)
