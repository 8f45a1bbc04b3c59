"""The ways in which a run ends too early."""

from mast_monitor.detectors.base import Failure

CRASH = Failure(
    "error",
    "The run crashed before its work was done.",
    "Fix the cause of the exception. Where a tool may fail, catch the error and return it to the agent.",
)
OUTAGE = Failure(
    "outage",
    "The run crashed because the model's provider, or another service, was unavailable or at its limit.",
    "Retry with a growing pause, and fall back to a second model or provider. The prompts are not at fault.",
)
LIMIT = Failure(
    "limit",
    "The run was cut off by a limit before its work was done.",
    "Find what used up the steps, often a loop, before you raise the limit.",
)
AT_LIMIT = Failure("limit", "The run reached its limit, perhaps with its answer.", LIMIT.remedy)
OUTPUT_LIMIT = Failure(
    "output limit",
    "{agent}'s last reply was cut off by the output limit.",
    "Raise the limit on output tokens, and continue or retry a reply whose finish reason is length.",
)
BROKEN_OFF = Failure("output limit", "{agent}'s last reply breaks off in the middle.", OUTPUT_LIMIT.remedy)
CANCELLED = Failure("cancelled", "The run was cancelled before it had an answer.", "Find who cancelled it, and why.")
UNANSWERED = Failure(
    "unanswered",
    "The run ended on its request: no agent took a turn.",
    "Check that the request does not itself meet the condition for stopping, as it does if it names the stop word.",
)
CALL_NOT_RUN = Failure(
    "call",
    "The run ended on {agent}'s call of {tool}, which was never run.",
    "Keep the loop going for as long as the model's last reply has calls.",
)
WRITTEN_CALL = Failure(
    "written call",
    "The run ended on a tool call that {agent} wrote as text.",
    "Pass the tools to the model as tools, and check that the server parses this model's format for calls.",
)
ERROR = Failure(
    "failed",
    "The run ended on an error that nobody handled.",
    "Return the error to the agent for another turn, so that it can recover or tell the person.",
)
RESULT = Failure(
    "result",
    "The run ended on a result that nobody turned into an answer.",
    "Give the agent a last turn after its last tool, also when a limit ends the run.",
)
EMPTY = Failure(
    "empty",
    "{agent} ended the run with an empty answer.",
    "Treat an empty reply as an error and ask again. Check whether reasoning used up the output tokens.",
)
GAVE_UP = Failure(
    "gave up",
    "{agent} gave up on the task.",
    "Remove what blocked the agent, or give it a way to ask for help, and show the run as failed.",
)
UNDONE = Failure(
    "undone",
    "{agent} ended the run with work left to do.",
    "Accept the stop word only in a message that has no code to run and no step left.",
)
PROMISE = Failure(
    "promise",
    "{agent} announced a next step, and the run ended without it.",
    "Require a tool call or a final answer in each reply, and prompt the agent again when it has neither.",
)
REQUEST = Failure(
    "request",
    "The run ended while {agent} waited for a reply.",
    "Check the routing and the limit on rounds, so that the agent who is asked gets a turn.",
)
GO_AHEAD = Failure(
    "request",
    "The person asked {agent} to go ahead, and the run ended.",
    "Keep the conversation open until the agent has acted on the person's last turn.",
)
