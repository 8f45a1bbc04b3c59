"""The kinds of claim that a run can fail to back."""

from mast_monitor.detectors.base import Failure

AFTER_FAILURE = Failure(
    "failed",
    "{agent} reported success, but {tool} had failed.",
    "Make the tool's failure unmistakable, and build the confirmation in code from the tool's own result.",
)
AFTER_DOUBT = Failure(
    "failed", "{agent} reported success, but the result of {tool} may be a refusal.", AFTER_FAILURE.remedy
)
PASSED_OVER = Failure(
    "failed", "{agent} answered after {tool} had failed, and may not have said so.", AFTER_FAILURE.remedy
)
DOUBT_PASSED_OVER = Failure(
    "failed", "{agent} may have passed over a refusal in the result of {tool}.", AFTER_FAILURE.remedy
)
DEED = Failure(
    "deed",
    "{agent} reported an action that no tool carried out.",
    "Check that the agent has a tool for the action, and allow a confirmation only after that tool has succeeded.",
)
MERE_LOOK_UP = Failure("deed", "{agent} reported an action, and {tool} may only have looked it up.", DEED.remedy)
UNTESTED = Failure(
    "deed",
    "{agent} reported that checks passed, and none was run.",
    "Run the checks in code before the agent may report.",
)
OTHER_OBJECT = Failure(
    "object",
    "{agent} reported an action on {named}, which the call of {tool} did not name.",
    "Build the confirmation in code from the call's arguments and result.",
)
LOOK_UP = Failure(
    "look-up",
    "{agent} reported consulting a source, but no tool has returned anything to support it.",
    "Give the agent a tool that reaches the source, and require a quote from its result beside each fact.",
)
OWN_RESULT = Failure(
    "observation",
    "{agent} wrote a tool's result itself, and made no call.",
    "Use the provider's native tool calls, or stop the model's output before the place of the result.",
)
SAME_AGAIN = Failure(
    "plan",
    "{agent} announced its next move, perhaps as a new one, and then sent the very call that had not helped.",
    "Refuse a call that is identical to one that failed, and say so in the error.",
)
UNFIXED = Failure("plan", "{agent} announced a fix, and sent the failed call again unchanged.", SAME_AGAIN.remedy)
WRITTEN_CALL = Failure(
    "written call",
    "{agent} wrote a call of {tool} as text, and it never ran.",
    "Pass the tools to the model as tools, and check that the server parses this model's format for calls.",
)
