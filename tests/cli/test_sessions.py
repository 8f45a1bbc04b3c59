from tests.support.cli import mast_monitor
from tests.support.sessions import NUMBER, TALKS, transcripts
from tests.support.transcripts import jsonl


def test_the_report_quotes_earlier_turns_and_hides_their_secrets(tmp_path):
    turns = [NUMBER._replace(asked=f"{NUMBER.asked} My password=hunter2-open"), TALKS["asking again"].turns[1]]
    (path := tmp_path / "chat.jsonl").write_bytes(jsonl(*transcripts(turns)))

    report, as_json = mast_monitor("replay", path), mast_monitor("replay", path, "--json")
    assert "chat-0, step 0" in report.out and "session chat" in report.out
    assert "A-4471" in as_json.results[1]["findings"][0]["earlier_evidence"][0]["quote"]
    assert "hunter2" not in report.out + as_json.out
