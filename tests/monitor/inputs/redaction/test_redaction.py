import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mast_monitor.engine.analysis import Engine
from mast_monitor.engine.traced_run import TracedRun
from mast_monitor.inputs.otlp.decode import decode_traces
from mast_monitor.inputs.redaction import Redactor
from mast_monitor.inputs.spans import Event, Span
from tests.support.paths import CAPTURES
from tests.support.runs import run_of

redactor = Redactor(b"key")

# Keys are put together here, so that no scanner takes this file for a leak.
SECRETS = [
    "ada@example.com",
    "first.last+tag@mail.example.co.uk",
    "josé@example.es",
    "4111111111111111",
    "DE89 3704 0044 0532 0130 00",
    "GB82WEST12345698765432",
    "ada%40example.com",
    "hvs." + "CAESIJ1x9Lm2nOp5qRs8tUv3wXy",
    "SG." + "Ab3dEf6hIj9kLm2nOp5qRs.Ab3dEf6hIj9kLm2nOp5qRsAb3dEf6hIj9kLm2nOp5qR",
    "4111 1111 1111 1111",
    "5500-0000-0000-0004",
    "3782 822463 10005",
    "sk-" + "proj-Ab3dEf6hIj9kLm2nOp5qRs8t",
    "sk-" + "a" * 40,
    "sk_live_" + "4eC39HqLyjWDarjtT1zd",
    "ghp_" + "16C7e42F292c6912E7710c838347Ae178B4a",
    "AKIA" + "IOSFODNN7EXAMPLE",
    "AIza" + "SyA-1234567890abcdefghijklmnopqrstu",
    "xoxb-" + "1234567890-abcdefABCDEF",
    "eyJ" + "hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.c2lnbmF0dXJl",
    "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIBOgIBAAJBAKj3\n4GkxFhD90vcNLYLI\n-----END RSA PRIVATE KEY-----",
]


@pytest.mark.parametrize("secret", SECRETS, ids=range(len(SECRETS)))
def test_a_secret_has_one_pseudonym_wherever_it_stands_and_however_it_is_escaped(secret):
    pseudonym = redactor.text(secret)
    assert re.fullmatch(r"<(email|card|key|iban):\d{12}>", pseudonym)
    for before, after in [
        ("Use ", "."),
        ("to:\n", "\nthanks"),
        ('"', '"'),
        ("(\t", ")"),
        ("寄给", "吧"),
        ("\xa0", " x"),
    ]:
        text, expected = before + secret + after, before + pseudonym + after
        for _ in range(3):
            assert redactor.text(text) == expected
            assert redactor.text(expected) == expected
            text, expected = json.dumps({"text": text}), json.dumps({"text": expected})
    assert Redactor(b"other").text(secret) != pseudonym == Redactor(b"key").text(secret)


@pytest.mark.parametrize(
    "template",
    [
        "Authorization: Bearer {}",
        "OPENAI_API_KEY={}\n",
        '{{"password": "{}"}}',
        "client_secret: '{}'",
        "https://example.com/?access_token={}&page=2",
        "postgresql://app:{}@db.example.com/shop",
    ],
)
def test_a_secret_of_no_known_shape_is_found_by_its_label(template):
    text = template.format("Zq81mNv0Lp3xT7wKd92")
    assert re.sub(r"<key:\d+>", "Zq81mNv0Lp3xT7wKd92", redacted := redactor.text(text)) == text != redacted
    assert redactor.text(json.dumps(text)) == json.dumps(redacted)


@pytest.mark.parametrize(
    "text",
    [
        *(str(start + n) for start in (1790000000000, 1790000000000000, 1790000000000000000) for n in range(10)),
        *(str(20261225105540 + n) for n in range(10)),
        "order 4111111111111112",
        "pi is 0.4111111111111111, or 4111111111111111.5",
        "ab4111111111111111cd and id_4111111111111111",
        "550e8400-e29b-41d4-4111-111111111111",
        "lodash@4.17.21, @property, logo@2x.png",
        "task-management-and-risk-assessment-2024 hf_hub_download_with_retry",
        'api_key=os.environ["KEY"], password = get_password2()',
        '{"next_page_token": "Zq81mNv0Lp3xT7wKd92", "key": "customer-12345678", "max_token": 12345678}',
    ],
)
def test_look_alikes_stay(text):
    assert redactor.text(text) == text


def test_a_history_that_comes_again_is_redacted_again():
    history = [{"role": "user", "content": "word " * 500 + secret} for secret in ("none", *SECRETS)]
    expected = json.dumps(
        [{"role": "user", "content": "word " * 500 + redactor.text(one)} for one in ("none", *SECRETS)]
    )
    assert [redactor.text(json.dumps(history)) for _ in range(2)] == [expected, expected]


def test_a_card_has_one_pseudonym_in_any_grouping():
    assert redactor.text("4111-1111-1111-1111") == redactor.text("4111111111111111")
    assert len(set(redactor.text("4111 1111 1111 1111 5500 0000 0000 0004").split())) == 2


pieces = st.lists(
    st.sampled_from(
        [
            *SECRETS,
            "\\",
            "\n",
            '"',
            " ",
            ", ",
            "n",
            "é",
            "😀",
            "password: ",
            "bearer ",
            "token=",
            "Cookie: a=",
            "hunter22",
            "'",
        ]
    )
)
documents = st.recursive(
    pieces.map("".join) | st.sampled_from([4111111111111111, -4111111111111111, 7, None, 0.5]),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "password", "ada@example.com"]), inner),
    max_leaves=5,
)


@given(documents, st.booleans(), st.sampled_from([None, 2]))
def test_json_stays_valid(document, ensure_ascii, indent):
    json.loads(redactor.text(json.dumps([document], ensure_ascii=ensure_ascii, indent=indent)))


def test_a_structure_gets_the_pseudonyms_of_its_json_text():
    value = {"card": 4111111111111111, "api_key": "Zq81mNv0Lp3", "ada@example.com": ["bob@example.com", 3]}
    redacted = json.dumps(redactor.value(value))
    assert redacted == redactor.text(json.dumps(value))
    assert not re.search("4111|Zq81|@", redacted)


def test_every_text_of_a_span_is_redacted():
    mail = "ada@example.com"
    span = Span(
        "t", "s", None, mail, 1, 2, {"a": [mail]}, events=(Event(mail, 1, {"a": mail}, {"b": mail}),), error=mail
    )
    redactor.span(span)
    assert "@" not in repr(span)


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "1",
        "1111 ",
        "\\",
        "a@",
        "a.",
        "@a.bb",
        "eyJ-",
        "sk-",
        "://a:",
        "key",
        "[ ",
        "\\n",
        "token=",
        "pass ",
        "mysql",
        "Cookie: a=",
        "%40",
        "pwd=a(",
    ],
)
def test_hostile_text_does_not_hang(unit):
    """Quadratic work on this much text would take minutes, and meet the test's time limit."""
    text = unit * (300_000 // len(unit))
    assert redactor.text(f"{text} ada@example.com").endswith(redactor.text(" ada@example.com"))


def findings(spans):
    run = TracedRun(spans[0].run_id, Engine())
    run.add(spans)
    result = run.result("finished")
    return result.steps, [(one.mode, one.severity, one.step, one.raised_at) for one in result.findings]


def assert_same_findings(spans):
    raw = findings(spans)
    for span in spans:
        redactor.span(span)
    assert findings(spans) == raw
    return raw[1]


@pytest.mark.parametrize("customers", [1, 6])
def test_loops_still_show_and_different_customers_do_not_look_alike(customers):
    names = ["ada", "bob", "cy", "dee", "eve", "flo"]
    calls = [({"query": f"orders of {names[n % customers]}@example.com"}, "No orders found") for n in range(6)]
    assert any(mode == "1.3" for mode, *_ in assert_same_findings(run_of("run", calls))) == (customers == 1)


@pytest.mark.shared
def test_real_captures_give_the_same_findings_with_secrets_in_them():
    for path in CAPTURES.glob("*.jsonl"):
        lines = re.sub(r"(?<= )order(?= )", "ada@example.com 4111 1111 1111 1111", path.read_text()).splitlines()
        assert_same_findings([span for line in lines for span in decode_traces(line.encode(), "json").spans])
