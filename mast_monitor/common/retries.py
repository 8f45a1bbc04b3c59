"""The pause before another try, for work whose tries are stored and not made in a loop."""

from tenacity import RetryCallState, Retrying, wait_exponential

_GROWING = Retrying(wait=wait_exponential(0.5, max=60))
_LONGEST_ASKED_SECONDS = 3600


def pause_after(earlier_pauses: int, asked_seconds: float | None = None) -> float:
    state = RetryCallState(_GROWING, None, (), {})
    state.attempt_number += earlier_pauses
    return max(_GROWING.wait(state), min(asked_seconds or 0, _LONGEST_ASKED_SECONDS))
