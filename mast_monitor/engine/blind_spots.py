"""What a run could not be checked for, with the setting that would fix it in the instrumentation that sent it."""

from msgspec.structs import replace

from mast_monitor.detectors import installed
from mast_monitor.findings import BlindSpot, RunResult
from mast_monitor.inputs.assembly.outline import Outline
from mast_monitor.inputs.dialects import content_settings

_ONE_TRACE = (
    "Each call or message arrives as a trace of its own. Open one span around the agent's whole run, for instance "
    "with `tracer.start_as_current_span(...)`."
)
_NO_MODEL_SPANS = "No model calls or messages arrive. Instrument the model's client too, with its content."


def with_fixes(result: RunResult, outline: Outline) -> list[BlindSpot]:
    spots = [_with_fix(spot, outline) for spot in result.unchecked]
    if outline.lacks_spans and (fix := content_settings.fix_for_program(outline.dialects, spans=True)):
        spots.append(BlindSpot(missing="spans", detectors=_of_endings(), fix=fix))
    if result.status == "running":
        return spots
    if not (outline.model.value or outline.has_replies) and all(spot.missing != "message text" for spot in spots):
        blind = tuple(kind.name for kind in installed() if "message text" in kind.needs)
        fix = content_settings.fix_for_program(outline.dialects) or _NO_MODEL_SPANS
        spots.append(BlindSpot(missing="message text", detectors=blind, fix=fix))
    if outline.is_fragment:
        is_litellm = (model := outline.model.value) is not None and model.scope == content_settings.LITELLM
        fix = f"{_ONE_TRACE} For LiteLLM, also set {content_settings.LITELLM_SPANS}." if is_litellm else _ONE_TRACE
        spots.append(BlindSpot(missing="the rest of the run", detectors=_of_endings(), fix=fix))
    return spots


def _of_endings() -> tuple[str, ...]:
    return tuple(kind.name for kind in installed() if kind.mode.startswith("3."))


def _with_fix(spot: BlindSpot, outline: Outline) -> BlindSpot:
    model, tool = outline.model.value, outline.tool.value
    source = model or tool if spot.missing == "message text" else tool or model
    if source is None or spot.missing in ("wording", "earlier turns"):
        return spot
    return replace(spot, fix=content_settings.fix_for(source))
