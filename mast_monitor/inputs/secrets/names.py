"""Which names say that their value is a secret."""

import re
from enum import Enum, auto
from functools import lru_cache

# Every telling name holds one of these.
STEMS = (
    "pass",
    "pwd",
    "_pw",
    "secret",
    "token",
    "key",
    "credential",
    "auth",
    "cookie",
    "sig=",
    "signature",
    "sessionid",
)

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_VARIANTS = {
    "base",
    "value",
    "data",
    "b",
    "v",
    "prod",
    "production",
    "staging",
    "dev",
    "test",
    "live",
    "old",
    "new",
    "confirmation",
}
_PASSWORD = re.compile(r"(?:passw(?:or)?d|passphrase|passcode|pwd|(?:_|db|pg|ssh|require|store|key|user)pass|_pw)\Z")
_TOKEN = re.compile(
    r"(?:secret|token|credentials?|_auth|_jsessionid"
    r"|(?:api|secret|access|account|private|signing|encryption|master|licen[cs]e|client|app|application|auth|shared"
    r"|subscription|storage|admin|service|role|deploy|hmac|jwt|functions)_?key)\Z"
)
_HARMLESS = re.compile(
    # Cursors, a tokenizer's and a parser's tokens, a compiler's passes, and flags.
    r"_(?:page|next|continuation|pagination|sync|cancel\w*|eos|bos|pad|unk|sep|cls|mask|start|end|stop|max|per|first"
    r"|last|prev|current|special|num|image)_token\Z|_(?:first|second|forward|backward|single|multi|one|two|low|high"
    r"|render|boarding|by|all|tests?)_pass\Z|\A_(?:is|has|use|no|show|ask|skip|include|allow|with)_"
    r"|_(?:public|pub|primary|foreign|sort|partition|cache|idempotency|object)_key\Z"
)


class Holds(Enum):
    PASSWORD = auto()  # which people choose, so it may be short, or a word
    TOKEN = auto()
    MAYBE = auto()  # a secret only if the value looks random
    AUTHORIZATION = auto()
    COOKIES = auto()


@lru_cache(maxsize=4096)
def what_it_holds(name: str) -> Holds | None:
    words = [word.lower() for word in _WORD.findall(name)]
    while words and words[-1] in _VARIANTS:
        words.pop()
    joined = "_" + "_".join(words)
    if _HARMLESS.search(joined):
        return None
    if joined.endswith("_authorization"):
        return Holds.AUTHORIZATION
    if joined.endswith(("_cookie", "_cookies")):
        return Holds.COOKIES
    if _PASSWORD.search(joined):
        return Holds.PASSWORD
    if _TOKEN.search(joined):
        return Holds.TOKEN
    return Holds.MAYBE if joined.endswith(("_key", "_sig", "_signature", "_sessionid")) else None
