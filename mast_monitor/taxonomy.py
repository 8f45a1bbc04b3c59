"""The 14 failure modes of MAST ("Why Do Multi-Agent LLM Systems Fail?", Cemri et al., arXiv 2503.13657)."""

from dataclasses import dataclass

CATEGORIES = {"1": "System design", "2": "Inter-agent misalignment", "3": "Task verification"}


@dataclass(frozen=True, slots=True)
class Mode:
    code: str
    name: str
    share: float  # of all failures in the MAST study
    definition: str
    tactical_remedy: str
    structural_remedy: str

    @property
    def category(self) -> str:
        return CATEGORIES[self.code[0]]


_ALL = (
    Mode(
        "1.1",
        "Disobey task specification",
        0.118,
        "The work breaks a constraint or a format that the task states.",
        "List the task's constraints in the prompt, and have the agent check its answer against each.",
        "Validate the output in code, and send violations back before the run may end.",
    ),
    Mode(
        "1.2",
        "Disobey role specification",
        0.015,
        "An agent takes over work that belongs to another role.",
        "Say in each role prompt what the agent must hand over, and to whom.",
        "Give each agent only the tools and handoffs of its own role.",
    ),
    Mode(
        "1.3",
        "Step repetition",
        0.157,
        "A call, instruction or message comes again, the same or nearly so, and leads to the same outcome. "
        "It is clear the third time, or the second when finished work is plainly redone.",
        "Tell the agent to change its approach, or report the obstacle, when an attempt brings nothing new.",
        "Keep a record of attempts and outcomes, and refuse or escalate a repeat in the orchestrator.",
    ),
    Mode(
        "1.4",
        "Loss of conversation history",
        0.028,
        "An agent no longer knows something that the run had settled, or asks for it a second time.",
        "Carry the settled facts along whenever the history is shortened or handed over.",
        "Hold the facts of the task in shared memory that every agent reads.",
    ),
    Mode(
        "1.5",
        "Unaware of termination conditions",
        0.124,
        "The work is done, yet the agents go on for three or more turns that add nothing.",
        "Say in the prompts when the task is done, and how to signal it.",
        "End the run in code as soon as the result is accepted.",
    ),
    Mode(
        "2.1",
        "Conversation reset",
        0.022,
        "The dialogue begins anew: the opening returns and work restarts, an agent greets again or asks for "
        "the task, or an orchestrator discards its plan for a full new one.",
        "Include the progress so far whenever an agent or a plan is restarted.",
        "Checkpoint the run's state, and resume from it instead of from the opening.",
    ),
    Mode(
        "2.2",
        "Fail to ask for clarification",
        0.068,
        "Something needed is missing or ambiguous, and the agent guesses instead of asking.",
        "Allow the agent to ask, and name the details that it must never assume.",
        "Require the inputs by schema, and pause for a person below a confidence threshold.",
    ),
    Mode(
        "2.3",
        "Task derailment",
        0.074,
        "The agents drift into work that does not serve the task.",
        "Restate the objective in each turn's instruction.",
        "Have a supervisor check each subtask against the objective before it starts.",
    ),
    Mode(
        "2.4",
        "Information withholding",
        0.0085,
        "An agent knows something that another needs, and does not pass it on.",
        "Ask each agent to report its findings, limits and errors when it hands over.",
        "Use a handover message with required fields, or shared memory.",
    ),
    Mode(
        "2.5",
        "Ignored other agent's input",
        0.019,
        "An agent is corrected or informed, and carries on as if it had not been.",
        "Have the agent answer each review point: what it changed, or why it did not.",
        "Track review points as open items that block the next stage.",
    ),
    Mode(
        "2.6",
        "Reasoning-action mismatch",
        0.132,
        "What an agent says and what it does differ, as when it reports an action or result that never took place.",
        "Tell the agent to report only what a tool result shows.",
        "Use native tool calls, and check claimed actions against the record of calls.",
    ),
    Mode(
        "3.1",
        "Premature termination",
        0.062,
        "The run stops short of its objective: without an answer, at a limit, on an error, by giving up with "
        "steps undone, or on a promise or request that nobody follows up.",
        "Check the turn limit and the stop condition, and have the agent handle errors before it ends.",
        "Let a run end only after a completion check, and escalate the rest.",
    ),
    Mode(
        "3.2",
        "No or incomplete verification",
        0.082,
        "A result is delivered unchecked although it rests on assumed or simulated data, or on steps that failed.",
        "Add a last step that checks the result and names every assumption.",
        "Put an independent verifier, with real data and tests, before delivery.",
    ),
    Mode(
        "3.3",
        "Incorrect verification",
        0.091,
        "An agent approves a result that the run's own evidence contradicts or does not support.",
        "Have the reviewer quote the evidence on which it approves.",
        "Gate approval in code on the outcome of tests and tools.",
    ),
)

MODES = {mode.code: mode for mode in _ALL}

# For each mode, the modes that lead to it when they come earlier in the same run.
CAUSES = {
    "1.3": ("1.4", "2.1", "2.5"),
    "1.4": ("2.1",),
    "1.1": ("1.3", "1.5", "2.1"),
    "2.1": ("1.3", "1.4"),
    "2.5": ("1.3",),
    "2.6": ("1.3", "2.5"),
    "3.1": ("1.3", "1.4", "1.5", "2.1", "2.5", "2.6"),
    "3.2": ("1.3", "2.6", "3.1", "3.3"),
    "3.3": ("2.5", "2.6", "3.2"),
}
