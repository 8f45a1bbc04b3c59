"""A grid of names, syntaxes and values that must go, and source code that must stay."""

import base64
import json
import random
import re
import sysconfig
from pathlib import Path

import pytest

from mast_monitor.inputs.redaction import Redactor
from mast_monitor.inputs.secrets import secrets_in

redactor = Redactor(b"key")

NAMES = ["DB_PASS", "VAULT_TOKEN", "token", "Pwd", "AccountKey", "password", "clientSecret", "x-api-key", "PGPASSWORD"]
VALUES = [
    "Zq81mNv0Lp3x",
    "swordfish",
    "QwErTzUiOpLkJh",
    "83920174",
    "tr0ub&dor3",
    "pa(ss9word",
    "grünkohl",
    "c2VjcmV0+/Zm9v==",
]
SYNTAXES = [
    "{name}={value}",
    "export {name}='{value}'\nls",
    "docker run -e {name}={value} shop",
    '{{"{name}": "{value}", "page": 2}}',
    '{{"{name}":["{value}"]}}',
    "{{'{name}' => '{value}'}}",
    "db:\n  {name}: {value}\n  port: 5432",
    "[db]\n{name} = {value}\n",
    '{name}: str = "{value}"',
    'os.environ["{name}"] = "{value}"',
    "Server=db;{name}={value};Encrypt=true",
    "deploy --{name} {value} --yes",
    "deploy --{name}={value}",
    '["deploy", "--{name}", "{value}"]',
    "<{name}>{value}</{name}>",
    '<add key="{name}" value="{value}"/>',
    "env:\n- name: {name}\n  value: {value}\n",
    '[{{"name":"{name}","value":"{value}"}}]',
]
PLACES = [
    "curl -u ada:{value} https://example.com",
    "mysql -h db -uroot -p{value} shop",
    "docker login -u ada -p {value}",
    "CREATE USER ada IDENTIFIED BY '{value}';",
    "Cookie: theme=dark; session={value}",
    "Set-Cookie: sid={value}; Path=/admin/panel",
    "Authorization: Token {value}",
    'curl -H "Authorization: Basic {value}" example.com',
    '{{"authorization": ["Negotiate {value}"]}}',
    'Authorization: Digest username="ada", response="{value}"',
    "redis://:{value}@cache:6379/0",
    "postgresql://app:{value}@db.example.com/shop",
]


def assert_only_this_goes(value, text):
    """At every depth of escaping."""
    redacted = redactor.text(text)
    assert re.sub(r"<key:\d+>", lambda _: value, redacted) == text != redacted
    for _ in range(2):
        text, redacted = json.dumps({"text": text}), json.dumps({"text": redacted})
        assert redactor.text(text) == redacted == redactor.text(redacted)


@pytest.mark.parametrize("syntax", SYNTAXES)
def test_a_value_after_a_telling_name(syntax):
    for name in NAMES:
        for value in VALUES:
            assert_only_this_goes(value, syntax.format(name=name, value=value))


@pytest.mark.parametrize("place", PLACES)
def test_a_value_in_a_telling_place(place):
    for value in VALUES:
        assert_only_this_goes(value, place.format(value=value))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("p#ss@w0rd", "amqp://app:{}@mq.example.com/"),
        ("swordfish", "https://example.com/?user=ada&token={}&page=2"),
        ("Zq81mNv0Lp3xT7wKd92%2Bab", "https://acme.example.com/file?sv=2026&sig={}"),
        ("correct horse battery", 'password = "{}"'),
        ("hunter22", "My password is {}."),
        ("0a1b2c3d4e5f60718293a4b5", "DATADOG_KEY={}"),
    ],
)
def test_other_forms(value, text):
    assert_only_this_goes(value, text.format(value))


def test_attributes_and_structures():
    given = {
        "http.request.header.authorization": ["Basic dXNlcjpwdw=="],
        "env": [{"name": "DB_PASS", "value": "swordfish"}],
        "password": 83920174,
    }
    redacted = redactor.value(given)
    assert not re.search("dXNl|swordfish|83920174", str(redacted))
    assert json.dumps(redacted) == redactor.text(json.dumps(given))


@pytest.mark.parametrize("prefix", ["    {n}\t", "{n}→", "deploy/id_rsa:{n}:", "+", "-", "# ", "web-1  | "])
@pytest.mark.parametrize("shown", [slice(None), slice(8), slice(6, None)], ids=["whole", "head", "tail"])
@pytest.mark.parametrize("label", ["RSA PRIVATE KEY", "ENCRYPTED PRIVATE KEY", "PGP PRIVATE KEY BLOCK"])
def test_a_private_key_as_tools_print_it(prefix, shown, label):
    body = re.findall(".{1,64}", base64.b64encode(random.Random(1).randbytes(400)).decode())
    lines = [f"-----BEGIN {label}-----", "Proc-Type: 4,ENCRYPTED", "", *body, f"-----END {label}-----"]
    text = "\n".join(prefix.format(n=n) + line for n, line in enumerate(lines[shown]))
    for redacted in (redactor.text(text), json.loads(redactor.text(json.dumps(text)))):
        assert not any(line[-12:] in redacted for line in body)


@pytest.mark.parametrize(
    "text",
    [
        "git clone git@github.com:acme/shop.git && scp a deploy@example.com:/srv/",
        "y = W@x.transpose() + h@self.weight + A@B.data",
        "hf_model_name_or_path_v2 = args.model",
        "connect(user=user, password=password, token=self.token)",
        "def login(password: str, token: Optional[str] = None, secret: SecretStr = None):",
        'headers = {"Authorization": f"Bearer {token}"}',
        "DB_PASS=${DB_PASS} API_KEY=$API_KEY PWD=/home/ada",
        "token: ${{ secrets.GITHUB_TOKEN }}",
        'tokenizer.pad_token = "endoftext"; max_tokens=100000',
        "if password == expected_value:\n    token = tokens[0]",
        "docker run -u 1000:1000 shop; git push -u origin main:main",
        "http://localhost:8080/users?name=a@b",
        "postgresql://{user}:{password}@{host}/shop",
        'PEM_HEADER = "-----BEGIN RSA ' + 'PRIVATE KEY-----"',
        "The password must have eight characters. Authorization: required for all requests.",
        "DE89 3704 0044 0532 0130 01",
    ],
)
def test_code_stays(text):
    assert redactor.text(text) == text


@pytest.mark.parametrize(
    "module",
    [
        "tokenize",
        "getpass",
        "netrc",
        "ftplib",
        "shlex",
        "argparse",
        "configparser",
        "ssl",
    ],
)
def test_real_source_that_is_about_passwords_and_tokens_stays(module):
    source = Path(sysconfig.get_path("stdlib"), f"{module}.py").read_text()
    assert [source[max(0, s.start - 30) : s.end] for s in secrets_in(source) if s.kind != "email"] == []
