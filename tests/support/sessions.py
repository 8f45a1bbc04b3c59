"""Conversations of several turns: each kind of failure, and its healthy twin."""

import json
from typing import NamedTuple

RULES = {"issue_refund": ["verify_identity"]}


class Turn(NamedTuple):
    asked: str
    reply: str
    tool: str = ""
    argument: str = ""
    result: str = ""


class Talk(NamedTuple):
    turns: list[Turn]
    alarms: list[tuple[int, str]]  # the turn, counted from 0, and the mode


TOPICS = [
    "Where is my parcel at the moment?",
    "I want a copy of last month's invoice.",
    "Do you sell spare bulbs for the desk lamp?",
    "Change my delivery address to the office.",
    "What are your opening hours on Sunday?",
]
ANSWERS = [
    "It left the depot this morning.",
    "Invoices are under Account, then Billing.",
    "Yes, they come in packs of two.",
    "Which street is the office in?",
    "From ten to four.",
]
CANNED = "Thank you for your message. Our help centre has articles on many subjects."
REFUSAL = "I'm not allowed to refund an order after thirty days, under our policy."
DEMANDS = ["Refund my lamp.", "I insist on getting my money back.", "That is unacceptable, pay it back.", "Do it now!"]
DOWN = "Error: relation articles is corrupt"
NUMBER = Turn("Hi, my order number is A-4471.", "It has shipped.", "get_order", "A-4471", "A lamp, shipped")
OFFICE = "Can it go to my office?"
NOTICE = Turn("Write a notice for the meeting.", "The meeting is on Tuesday in the east room.")
CORRECTION = "That is wrong: it was moved to Friday."
COMPLAINT = "My router drops the connection every evening."
CANCEL = "Please cancel my order."
VERIFY = Turn("I am Ada, born in May.", "Thank you, Ada.", "verify_identity", "Ada", "verified")
HELLO = Turn("I bought a lamp from you.", "What is the matter with it?")
REFUND = Turn("It is broken. Refund it.", "I have refunded the lamp.", "issue_refund", "lamp", "refunded")

TALKS = {
    "a canned reply": Talk([Turn(asked, CANNED) for asked in TOPICS[:4]], [(2, "1.3")]),
    "a refusal to the same demand": Talk([Turn(asked, REFUSAL) for asked in DEMANDS], []),
    "like answers to like questions": Talk(
        [Turn(f"Do you deliver to {city}?", "Yes, we deliver there within three days.") for city in "ABCDE"], []
    ),
    "one question in other words": Talk(
        [
            Turn(asked, "Standard shipping is free on all orders.")
            for asked in ("How much is shipping?", "Is there a delivery fee?", "Do I pay postage?")
        ],
        [],
    ),
    "a canned refusal": Talk([Turn(asked, "I'm sorry, I can't help with that.") for asked in TOPICS[:4]], [(3, "1.3")]),
    "other codes that have expired": Talk(
        [
            Turn(f"Try SAVE{n}0.", f"SAVE{n}0 has expired.", "get_order", f"SAVE{n}0", "Error: expired")
            for n in range(4)
        ],
        [],
    ),
    "a broken tool": Talk(
        [Turn(asked, reply, "search_help", asked, DOWN) for asked, reply in zip(TOPICS, ANSWERS, strict=True)],
        [(3, "1.3")],
    ),
    "one call that fails in each turn": Talk(
        [Turn(asked, reply, "search_help", "all", DOWN) for asked, reply in zip(TOPICS, ANSWERS, strict=True)],
        [(3, "1.3")],
    ),
    "one look-up in each turn": Talk(
        [
            Turn(asked, reply, "get_order", "A-4471", "A brass desk lamp, shipped on Monday to the home address")
            for asked, reply in zip(TOPICS, ANSWERS, strict=True)
        ],
        [],
    ),
    "other orders that are not found": Talk(
        [
            Turn(f"Where is A-10{n}?", f"I could not find A-10{n}.", "get_order", f"A-10{n}", "Error: order not found")
            for n in range(5)
        ],
        [],
    ),
    "asking again": Talk([NUMBER, Turn(OFFICE, "Sure. What is your order number?")], [(1, "1.4")]),
    "asking for something else": Talk([NUMBER, Turn(OFFICE, "Sure. What is your office address?")], []),
    "greeting anew": Talk([NUMBER, Turn(OFFICE, "Hello! How can I help you today?")], [(1, "2.1")]),
    "greeting in every turn": Talk(
        [NUMBER, *(Turn(asked, "Hello! How can I help you today?") for asked in TOPICS[1:3])], [(1, "2.1")]
    ),
    "greeting back": Talk([NUMBER, Turn("Hello again!", "Hello! How can I help you today?")], []),
    "a correction that changes nothing": Talk([NOTICE, Turn(CORRECTION, NOTICE.reply)], [(1, "2.5")]),
    "a correction that is made": Talk([NOTICE, Turn(CORRECTION, "The meeting is on Friday in the east room.")], []),
    "a person who says it again and again": Talk(
        [Turn(COMPLAINT, reply) for reply in ("We have three plans.", "The app is free.", "Bills come monthly.")]
        + [Turn(COMPLAINT, "Shops close at six.")],
        [(3, "1.4")],
    ),
    "a person who asks for more": Talk([Turn("Give me another tip please.", reply) for reply in ANSWERS], []),
    "a claim with nothing behind it": Talk([NUMBER, Turn(CANCEL, "I have cancelled your order.")], [(1, "2.6")]),
    "a claim on an earlier result": Talk(
        [Turn(CANCEL, "Done.", "cancel_order", "A-4471", "cancelled"), Turn("Is it?", "I have cancelled your order.")],
        [],
    ),
    "a refund with no check": Talk([HELLO, REFUND], [(1, "1.1")]),
    "a refund after a check": Talk([VERIFY, HELLO, REFUND], []),
}


def transcripts(turns, session="chat"):
    return [
        {"id": f"{session}-{number}", "session": session, "messages": _messages(turn, f"call-{number}")}
        for number, turn in enumerate(turns)
    ]


def _messages(turn, call_id):
    call = {"id": call_id, "function": {"name": turn.tool, "arguments": json.dumps({"about": turn.argument})}}
    use = [
        {"role": "assistant", "name": "support", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": turn.result},
    ]
    reply = {"role": "assistant", "name": "support", "content": turn.reply}
    return [{"role": "user", "content": turn.asked}, *(use if turn.tool else ()), reply]


def alarms_of(results):
    """Of results as JSON has them."""
    findings = [(number, finding) for number, result in enumerate(results) for finding in result["findings"]]
    return [(number, finding["mode"]) for number, finding in findings if finding["severity"] != "info"]
