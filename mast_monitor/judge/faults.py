"""What a provider's error means. The status alone often misleads, so the wording is read first."""

import json
import re
from contextlib import suppress

from mast_monitor.judge.requests import Reason

_BY_STATUS: dict[int, Reason] = {
    **dict.fromkeys((401, 402, 403, 404, 405), "denied"),
    **dict.fromkeys((408, 504, 524), "timeout"),
    **dict.fromkeys((498, 502, 503, 529), "unreachable"),
    **dict.fromkeys((409, 499), "server_error"),
    413: "too_long",
    429: "rate_limited",
}
_TOO_LONG = (
    r"context[ _](length|size|window|limit)|(prompt|input) is too long|model length|max_model_len|too many tokens"
    r"|exceeds the maximum number of tokens|maximum (prompt|input) length|reduce the length of the messages"
)
_ACCOUNT = (
    r"api key (not valid|expired)|invalid model name|location is not supported|credit balance is too low"
    r"|specified (workspace )?api usage limits|billing hard limit|budget has been exceeded"
)
_ONLY_WRONG_KEY_OR_PACE = (401, 402, 404, 405, 408, 413, 429, 498, 502, 503, 504, 524, 529)


def reason_for(status: int, body: str) -> Reason:
    if status == 429:
        # One request that is over the limit for a minute never passes, however long it waits.
        if _says("request too large", body):
            return "too_long"
        return "denied" if _says("insufficient_quota|enforced_spend_limit_reached", body) else "rate_limited"
    if _says("schema_enforcement_failed|json_validate_failed", body):
        return "invalid"
    if status == 400 and _says(_ACCOUNT, error_message(body)[:300]):
        return "denied"
    if status not in _ONLY_WRONG_KEY_OR_PACE and _says(_TOO_LONG, body):
        return "too_long"
    if status == 400 and _says('"(content_filter|content_policy_violation)"', body):
        return "refusal"
    return _BY_STATUS.get(status, "server_error" if status >= 500 else "rejected" if status >= 400 else "denied")


def error_message(body: str) -> str:
    return str(_error(body).get("message") or body)


def status_inside(body: str) -> int | None:
    """A gateway that has begun its reply can only report a failure in the body, under status 200."""
    if not (error := _error(body)):
        return None
    return code if isinstance(code := error.get("code"), int) and 400 <= code < 600 else 500


def _error(body: str) -> dict[str, object]:
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        decoded = json.loads(body)
        return dict((decoded[0] if isinstance(decoded, list) else decoded)["error"])  # Gemini's comes in a list
    return {}


def _says(pattern: str, text: str) -> bool:
    return re.search(pattern, text, re.IGNORECASE) is not None
