"""E-mail addresses, card numbers and bank accounts."""

import re
from collections.abc import Iterator

from mast_monitor.inputs.secrets.text import START, Secret, unescaped

# Latin, Greek and Cyrillic only: in scripts without spaces, an address would swallow the sentence around it.
_LETTER = r"[A-Za-z0-9\u00c0-\u04ff]|\\{1,8}u0(?:0[c-fC-F]|[1-4][0-9a-fA-F])[0-9a-fA-F]"
_DOMAIN = re.compile(
    rf"(?:@|%40)(?![1-4]x\.)(?P<host>(?:(?:{_LETTER}|-){{1,63}}+\.){{1,8}})(?P<top>[A-Za-z]{{2,24}}+)(?![0-9])"
)
_MAILBOX = re.compile(rf"{START}(?:{_LETTER})(?:{_LETTER}|[._%+-])*+(?P<whole>\Z)?")
_MAILBOX_REACH = 200
_USUAL_TOP = re.compile("com|org|net|edu|gov|info|[a-z]{2}", re.IGNORECASE)
_REMOTE_PATH = re.compile(r":[\w.~-]{0,80}/")

_CARD = re.compile(
    rf"{START}(?<![0-9][.-])(?<!_)"
    r"(?:[0-9]{14,16}|[0-9]{4}([ -])(?:[0-9]{4}\1[0-9]{4}\1[0-9]{4}|[0-9]{6}\1[0-9]{4,5}))"
    r"(?![A-Za-z0-9_]|[.-][0-9])"
)
_CARD_SHAPES = (b"0" * 14, b"0000 0000")
# Issuers' prefixes and lengths. No Unix time, at any precision, and no date such as 20260131... starts like these.
_ISSUED = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[0689]\d{12}")
_BEFORE_NUMBER = re.compile(r"[:,\[](?:\s|\\+[nrt])*-?\Z")
_AFTER_NUMBER = re.compile(r"(?:\s|\\{1,8}[nrt]){0,80}[,\]}]")

_IBAN = re.compile(
    rf"{START}(?:A[DELTZ]|B[AEGHRY]|C[HRYZ]|D[EKO]|E[EGS]|F[IOR]|G[BEILRT]|H[RU]|I[ELQST]|JO|K[WZ]|L[BCITUVY]"
    r"|M[CDEKNRTU]|N[ILO]|OM|P[KLST]|QA|R[OSU]|S[ACDEIKMOTV]|T[LNR]|UA|V[AG]|XK)[0-9]{2}"
    r"(?:[A-Z0-9]{11,30}|(?: [A-Z0-9]{4}){2,7}(?: [A-Z0-9]{1,3})?)(?![A-Za-z0-9])"
)
_SHORTEST_IBAN = 15


def emails(text: str) -> Iterator[Secret]:
    floor = 0
    for domain in _DOMAIN.finditer(text):
        at = domain.start()
        floor = max(floor, text.rfind(" ", max(0, at - _MAILBOX_REACH), at), at - _MAILBOX_REACH)
        for mailbox in _MAILBOX.finditer(text, floor, at):
            if mailbox["whole"] is not None and not _is_code(mailbox[0], domain):
                address = unescaped(f"{mailbox[0]}@{domain['host']}{domain['top']}")
                yield Secret(mailbox.start(), domain.end(), "email", address)
        floor = domain.end()


def _is_code(mailbox: str, domain: re.Match[str]) -> bool:
    """A remote of git or scp, or a product of matrices."""
    if mailbox == "git" or _REMOTE_PATH.match(domain.string, domain.end()):
        return True
    if _USUAL_TOP.fullmatch(domain["top"]):
        return False
    is_called = domain.string.startswith(("(", "[", "_"), domain.end())
    return is_called or len(mailbox) == 1 or len(domain["host"]) <= 3 or domain["host"].startswith("self.")


def cards(text: str, shape: bytes) -> Iterator[Secret]:
    for opening in _CARD_SHAPES:
        at = shape.find(opening)
        while at >= 0:
            # An escape such as \u00a0 may end in digits, and the number then starts a little later.
            card = _CARD.search(text, at, at + 26)
            if card and card.start() <= at + 4 and _is_card(digits := card[0].replace(card[1] or " ", "")):
                yield Secret(card.start(), card.end(), "number" if _is_json_number(text, card) else "card", digits)
            at = shape.find(opening, at + 5)


def _is_card(digits: str) -> bool:
    if not _ISSUED.fullmatch(digits):
        return False
    doubled = sum(sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (doubled + sum(map(int, digits[::-2]))) % 10 == 0  # Luhn's check


def _is_json_number(text: str, card: re.Match[str]) -> bool:
    before = _BEFORE_NUMBER.search(text, max(0, card.start() - 80), card.start())
    return bool(not card[1] and before and _AFTER_NUMBER.match(text, card.end()))


def ibans(text: str, shape: bytes) -> Iterator[Secret]:
    at = shape.find(b"AA00")
    while at >= 0:
        written = found[0] if (found := _IBAN.match(text, at)) else ""
        while len(account := written.replace(" ", "")) >= _SHORTEST_IBAN:
            if int("".join(str(int(sign, 36)) for sign in account[4:] + account[:4])) % 97 == 1:
                yield Secret(at, at + len(written), "iban", account)
                break
            written = written.rpartition(" ")[0]  # the last group may be the next word
        at = shape.find(b"AA00", at + 4)
