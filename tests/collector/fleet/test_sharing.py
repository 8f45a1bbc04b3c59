"""How partitions and spans are shared out."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mast_collector.fleet.membership import partitions_of
from mast_collector.fleet.messages import envelopes, fits, open_envelope
from mast_collector.settings import CollectorSettings
from mast_collector.settings.fleet import FleetSettings, server_urls
from mast_collector.store.packing.format import head_of
from mast_monitor.common.errors import UserError
from tests.support.analysis import packed
from tests.support.runs import looping


@given(st.sets(st.text(min_size=1), min_size=1, max_size=6), st.integers(1, 40))
def test_each_partition_has_one_worker_and_shares_are_even(workers, partitions):
    shares = [partitions_of(worker, workers, partitions) for worker in workers]
    assert sorted(partition for share in shares for partition in share) == list(range(partitions))
    assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_a_run_stays_in_one_partition_and_no_message_passes_the_limit():
    spans = [span for name in range(20) for span in looping(name, times=30)]
    spans[5].attributes["image"] = "x" * 10_000
    placed = [(span, not fits(span, 4096)) for span in packed(spans)]
    messages = envelopes(placed, 4, max_bytes=4096)
    assert max(len(body) for _, body in messages) <= 4096
    opened = [(partition, open_envelope(body)) for partition, body in messages]
    assert [ids for _, envelope in opened for ids in envelope.stored] == [(spans[5].run_id, spans[5].span_id)]
    carried = [(head_of(bytes(raw)).trace_id, partition) for partition, envelope in opened for raw in envelope.spans]
    assert (len(carried), len(set(carried))) == (len(spans) - 1, 20)


@pytest.mark.parametrize(
    ("given_", "needs"), [({"nats_url": "nats://n"}, "DATABASE_URL"), ({"role": "worker"}, "NATS")]
)
def test_half_a_fleet_is_refused(given_, needs):
    with pytest.raises(UserError, match=needs):
        CollectorSettings(**given_)


@pytest.mark.parametrize("url", ["http://nats:4222", "nats://a:4222 nats://b:4222", "nats://me:hunter2", ","])
def test_a_mistyped_nats_url_is_refused_at_the_start(url):
    with pytest.raises(ValueError, match="nats://host:4222"):
        FleetSettings(nats_url=url)


def test_nats_servers_may_be_listed_loosely():
    assert server_urls(FleetSettings(nats_url=" a:4222, tls://b ,").nats_url) == ["nats://a:4222", "tls://b"]
