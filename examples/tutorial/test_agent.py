from agent import answer


def test_an_order_number_may_start_with_a_hash(mast):
    answer("Where is order #A7?")
