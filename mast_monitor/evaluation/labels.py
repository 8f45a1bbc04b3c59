"""Labels: what is known to be true of a run. One JSON object a line, or a list of them."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

import msgspec

from mast_monitor.common.errors import UserError
from mast_monitor.taxonomy import MODES

StepNumber = Annotated[int, msgspec.Meta(ge=0)]


class Culprit(msgspec.Struct):
    agent: str
    step: StepNumber | None = None


class Label(msgspec.Struct):
    id: str | int
    modes: dict[str, StepNumber | None] = {}  # each with the step at which it is clear
    unsure: list[str] = []  # modes that count neither way
    success: bool | None = None
    blame: Culprit | None = None
    system: str | None = None  # risk is compared only among the runs of one system

    @property
    def is_clean(self) -> bool:
        """Known to show no mode, and not known to have failed."""
        return not self.modes and self.success is not False and not MODES.keys() <= set(self.unsure)


def read_labels(path: Path) -> dict[str, Label]:
    """By run id. A later line for a run replaces an earlier one."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not UTF-8 text") from error
    labels: dict[str, Label] = {}
    is_list = text.lstrip().startswith("[")
    for number, written in enumerate([text] if is_list else text.split("\n"), 1):
        try:
            decoded = msgspec.json.decode(written) if written.strip() else []
            labels |= {
                str(label.id): label for label in map(_label, decoded if isinstance(decoded, list) else [decoded])
            }
        except (ValueError, RecursionError) as error:
            raise UserError(f"{path}:{number}: not a label: {error}") from error
    if not labels:
        raise UserError(f"{path}: no labels")
    return labels


def _label(written: object) -> Label:
    """A key is read in any letter case. One that is nearly right is refused, as the run would count as clean."""
    keys = {key.strip().lower(): value for key, value in msgspec.convert(written, dict[str, object]).items()}
    absent = [name for name in Label.__struct_fields__ if name not in keys]
    for key in keys.keys() - Label.__struct_fields__:
        if meant := get_close_matches(key, absent, n=1, cutoff=0.8):
            raise ValueError(f"{key[:20]!r} is no key of a label; did you mean {meant[0]!r}?")
    label = msgspec.convert(keys, Label, strict=False)
    if unknown := {*label.modes, *label.unsure} - MODES.keys():
        raise ValueError(f"{min(unknown)[:20]!r} is no MAST mode, such as '1.3'")
    return label
