import pytest

from mast_monitor.meaning.novelty.sameness import gist_of, is_same_outcome
from mast_monitor.steps import Action, Fact, Step

LINES = [f"module {name}{other} compiled" for name in "abcdefghijkl" for other in "mnopqrstuvwx"]


def log(place, line):
    return "\n".join([*LINES[:place], line, *LINES[place:]])


@pytest.mark.parametrize("place", [0, 70, len(LINES)])
def test_a_long_result_is_the_same_but_for_its_times_and_no_other_word(place):
    first = log(place, "Linked at 2027-01-04 10:00:01 in 1.2 s")
    assert is_same_outcome(first, log(place, "Linked at 2027-01-05 11:30:59 in 14.75 s"))
    assert not is_same_outcome(first, log(place, "Failed at 2027-01-04 10:00:01 in 1.2 s"))


@pytest.mark.parametrize("facts", [Fact.NONE, Fact.FAILED])
def test_a_result_with_nothing_to_leave_out_is_not_kept_twice(facts):
    text = "total = price * count\n" * 500 + "return total"
    action = Action("read_file", "read", "a.py", 0, "agent", None, "a.py")
    assert gist_of(Step("tool", text, kind="result", facts=facts, actions=(action,)), text) is text
