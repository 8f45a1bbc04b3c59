"""The full-text index, on both databases: fresh, in segments, and after deletions."""

import json
import random
from contextlib import closing

import pytest
import sqlalchemy as sa
from hypothesis import given
from hypothesis import strategies as st

from mast_collector.store.deletion import Deleter
from mast_collector.store.tables.words import fresh_words, word_postings, word_segments, word_slots
from mast_collector.store.word_index import lookup, upkeep
from mast_collector.store.word_index.postings import bucket_of, slots_with, unpacked_digests
from mast_collector.store.word_index.terms import digests_of, has_terms, packed_digests, terms_of
from mast_collector.triage.filters import RunSearch
from mast_collector.triage.search import matching_runs
from tests.support.analysis import GRACE, Bench
from tests.support.long_runs import Coder
from tests.support.page_runs import paging, say, spans, use


@pytest.fixture
def bench(store):
    with closing(Bench(store)) as bench:
        yield bench


def reading(run_id, text):
    return spans(run_id, [say("user", "Go."), *use("clerk", "read", {}, text), say("clerk", "There.")])


def found(bench, q):
    return {run.run_id for run in bench.database.ask(matching_runs, RunSearch(q=q), 1000, str).results}


def gather_all(bench, monkeypatch, lists=1):
    monkeypatch.setattr(upkeep, "SEGMENT_LISTS", lists)
    while upkeep.gather_segment(bench.database):
        pass


def count(bench, table):
    with bench.database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


@pytest.mark.parametrize(
    ("text", "hits", "misses"),
    [
        ("The Refund was refused.", ["refund", "REFUSED", "refused.", '"was"'], ["fund", "refunds", "?"]),
        ("call find_order(A-17)", ["find_order", "order", "a-17", "17"], ["order_find", "A-1", "call_find"]),
        ("in src/shop/app.py:41", ["app.py", "shop/app.py:41"], ["src/app.py"]),
        (json.dumps({"note": "Zürich\nStraße"}), ["zürich", "STRASSE"], ["nstraße", "u00fcrich"]),
        ("“Cafe\u0301” — ВОЗВРАТ ⚠️done", ["café", "возврат", "done"], ["cafe"]),  # noqa: RUF001
        ("订单退款失败了", ["退款", "退款失败", "单"], ["款退", "订款"]),
        ("주문을 찾을 수 없습니다", ["주문"], ["문주"]),
        ("भुगतान विफल रहा", ["भुगतान"], ["भगतन", "तान"]),
        ("half \ud83d an\0emoji \\ud83d", ["emoji"], ["\ud83d"]),
    ],
)
def test_what_counts_as_a_word(text, hits, misses):
    assert [word for word in hits + misses if has_terms(text, terms_of(word))] == hits


def test_stored_digests_stay_valid():
    assert sorted(digests_of(terms_of("Find_order"))) == [1887485878, 2448823411, 2954124862]


@given(st.lists(st.text("ab1_./ é退\n\\"), max_size=3), st.sampled_from([1, 1, 1, 50_000]))
def test_a_text_is_indexed_under_the_digests_that_a_search_for_its_terms_uses(texts, times):
    texts = [text[:8] * times if times > 1 else text for text in texts]
    assert unpacked_digests(packed_digests(texts)).tolist() == sorted(set(digests_of(terms_of("\n".join(texts)))))


def test_a_search_gives_just_the_runs_with_its_words_wherever_the_index_keeps_them(bench, monkeypatch):
    chance = random.Random(0)
    vocabulary = [f"w{number}x" for number in range(30)]
    texts = {f"run-{number}": chance.sample(vocabulary, 8) for number in range(45)}
    bench.send([span for run_id, words in texts.items() for span in reading(run_id, " ".join(words))])

    def check():
        for words in [*([word] for word in vocabulary[:6]), vocabulary[:2], vocabulary[5:8], ["absent"]]:
            assert found(bench, " ".join(words)) == {run_id for run_id, has in texts.items() if set(words) <= set(has)}

    check()
    gather_all(bench, monkeypatch, 20)
    assert count(bench, word_segments) >= 2 and count(bench, fresh_words)
    check()
    monkeypatch.setattr(lookup, "_MOST_LISTED_RUNS", 0)
    check()
    deleter = Deleter(bench.database)
    for run_id in list(texts)[::3]:
        assert deleter.delete_run(run_id) and texts.pop(run_id)
    assert deleter.erase()
    check()


def test_an_open_run_is_found_by_early_and_late_steps_across_a_restart(bench, monkeypatch):
    made = spans("open", paging(30))
    bench.send(made[:10])
    assert (found(bench, f"{2 * 7919:x}"), found(bench, f"{20 * 7919:x}")) == ({"open"}, set())
    gather_all(bench, monkeypatch)
    bench.send(made[30:-1])
    bench.restart()
    bench.send(made[10:30] + made[-1:])
    bench.wait(GRACE)
    assert [page for page in range(1, 30) if found(bench, f"{page * 7919:x} read_page") != {"open"}] == []


def test_a_deleted_run_leaves_no_digest_behind(bench, monkeypatch):
    [digest] = digests_of(terms_of("confidential"))

    def postings():
        with bench.database.read() as connection:
            query = sa.select(word_postings.c.body).where(word_postings.c.bucket == bucket_of(digest))
            return sum(len(slots_with(digest, body)) for body in connection.scalars(query))

    bench.send(reading("gone", "confidential papers") + reading("kept", "public papers"))
    gather_all(bench, monkeypatch, count(bench, fresh_words))
    assert postings() == 1
    deleter = Deleter(bench.database)
    assert deleter.delete_run("gone") and deleter.erase()
    assert (postings(), found(bench, "papers")) == (0, {"kept"})
    assert deleter.delete_run("kept") and deleter.erase()
    assert [count(bench, table) for table in (fresh_words, word_segments, word_slots, word_postings)] == [0] * 4


def test_a_run_that_is_deleted_while_its_segment_is_sorted_stays_out(bench, monkeypatch):
    bench.send(reading("gone", "papers") + reading("kept", "papers"))
    sort = upkeep.bucket_bodies
    monkeypatch.setattr(
        upkeep, "bucket_bodies", lambda lists: (Deleter(bench.database).delete_run("gone"), sort(lists))[1]
    )
    gather_all(bench, monkeypatch, count(bench, fresh_words))
    assert (count(bench, word_segments), found(bench, "papers")) == (0, {"kept"})


def test_the_index_of_a_long_run_is_a_fraction_of_its_text(bench, monkeypatch):
    coder = Coder("long")
    bench.send(coder.work(120))
    gather_all(bench, monkeypatch, count(bench, fresh_words))
    with bench.database.read() as connection:
        size = connection.scalar(sa.select(sa.func.sum(sa.func.length(word_postings.c.body))))
    assert 0 < size < coder.distinct_bytes / 4
