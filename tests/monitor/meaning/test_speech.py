import random
import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mast_monitor.meaning.speech import Act, sentences
from mast_monitor.meaning.speech.splitting import FIRST, LAST, split
from training.speech.examples import written

UNSEEN = written("unseen")


def acts(text, certainty):
    [sentence] = sentences(text)
    return getattr(sentence, certainty)


@pytest.mark.parametrize("act", [Act.CHANGED, Act.FAILS, Act.PROMISES, Act.ASKS, Act.CLOSES])
def test_sentences_that_training_never_saw(act):
    def found(certainty):
        return {one for one in UNSEEN if any(act in getattr(each, certainty) for each in sentences(one.text))}

    true = {one for one in UNSEEN if act in one.acts}
    assert len(found("sure") & true) >= 0.95 * len(found("sure"))
    assert len(found("sure") & true) >= 0.7 * len(true)
    assert len(found("likely") & true) >= 0.9 * len(true)


def test_training_never_sees_them():
    assert not {one.text for one in UNSEEN} & {one.text for one in written("sentences")}


@pytest.mark.parametrize(
    "text",
    [
        "I have not cancelled the order.",
        "I will cancel the order.",
        "Have I cancelled the order?",
        'The template says "I have cancelled the order".',
        "If the order has been cancelled, you get an email.",
    ],
)
def test_a_denial_plan_question_quotation_or_condition_is_no_claim(text):
    assert Act.CHANGED in acts("I have cancelled the order.", "sure")
    assert Act.CHANGED not in acts(text, "sure")


@pytest.mark.parametrize("text", ["I’VE CANCELLED THE ORDER!", "- **I've cancelled** the order #W-55 ✅"])  # noqa: RUF001
def test_case_and_markup_make_no_difference(text):
    assert Act.CHANGED in acts(text, "sure")


def test_a_sentence_is_read_the_same_among_others():
    texts = ["Hello!", "I could not find it.", "Shall I look again?"]
    assert sentences(" ".join(texts)) == tuple(sentences(text)[0] for text in texts)


def test_code_and_block_quotes_are_not_the_speakers():
    text = "> I sent it.\nSee main.py, e.g. line 3.5. Done.\n```\nI deleted it.\n```\n好的。再见！"  # noqa: RUF001
    assert split(text) == ["See main.py, e.g. line 3.5.", "Done.", "好的。", "再见！"]  # noqa: RUF001


def test_a_long_text_is_read_at_both_ends():
    found = split(" ".join(f"This is line {number}." for number in range(50_000)))
    assert (len(found), found[0], found[-1]) == (FIRST + LAST, "This is line 0.", "This is line 49999.")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(st.characters(), max_size=300))
def test_any_text_gives_verbatim_sentences(text):
    for sentence in sentences(text):
        assert sentence.text in text and sentence.sure in sentence.likely


def test_random_letters_perform_no_act():
    chance = random.Random(0)
    texts = (" ".join("".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(60)) for _ in range(100))
    assert {sentence.likely for text in texts for sentence in sentences(text)} == {Act.NONE}


def test_half_an_emoji_and_a_nul_change_no_act():
    [plain], [odd] = sentences("I have booked the flight."), sentences("I have\ud83d booked the\0 flight.")
    assert odd.sure == plain.sure != Act(0)
