import pytest

from mast_monitor.meaning.novelty.sameness import is_same_outcome

LINES = [f"module {name}{other} compiled" for name in "abcdefghijkl" for other in "mnopqrstuvwx"]


def log(place, line):
    return "\n".join([*LINES[:place], line, *LINES[place:]])


@pytest.mark.parametrize("place", [0, 70, len(LINES)])
def test_a_long_result_is_the_same_but_for_its_times_and_no_other_word(place):
    first = log(place, "Linked at 2027-01-04 10:00:01 in 1.2 s")
    assert is_same_outcome(first, log(place, "Linked at 2027-01-05 11:30:59 in 14.75 s"))
    assert not is_same_outcome(first, log(place, "Failed at 2027-01-04 10:00:01 in 1.2 s"))
