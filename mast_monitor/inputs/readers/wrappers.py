"""What a container runtime, a CI job, the system's log or Python's `logging` puts before the lines of a log."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_LEVEL = r"(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)"
_NAME = r"[\w.-]{1,200}"
_END = r"(?: |$)"
# From the outside in.
_LAYERS = (
    rf"(?P<sender>{_NAME}(?= +\|)|\[pod/[\w./-]{{1,400}}\])(?:(?<!\]) +\|)?{_END}",  # docker compose, kubectl
    rf"[^\t\n]{{1,200}}\t[^\t\n]{{1,200}}\t\ufeff?(?={_TIME})",  # gh run view: the job and the step
    # A loguru record starts with a time too, but that one belongs to the log.
    rf"(?:\[{_TIME}\]|{_TIME}|[A-Z][a-z]{{2}} [ \d]\d \d\d:\d\d:\d\d)(?! \| [A-Z ]{{8}} \|)(?: -(?= {_NAME} -))?{_END}",
    rf"(?:std(?:out|err) F|[\da-f]{{2}}[OE]|{_NAME} {_NAME}\[\d+\]:){_END}",  # a Kubernetes node, GitLab, journalctl
    rf"(?:(?:{_NAME} - )?{_LEVEL} -|\[{_LEVEL}\]|{_LEVEL}){_END}",
    rf"{_LEVEL}:{_NAME}:",
)
ANY_PREFIX = re.compile("^" + "".join(f"(?:{layer})?" for layer in _LAYERS), re.MULTILINE)

_SIGNATURE_LINES = 3

Line = tuple[int, str]


@dataclass(frozen=True, slots=True)
class Wrapper:
    prefix: re.Pattern[str]
    sender: str | None  # where the lines of several containers are mixed, the one whose log is read
    signature: re.Pattern[str]  # of that log

    def unwrap(self, lines: Iterable[Line], on_problem: Callable[[int, str], None]) -> Iterator[Line]:
        """Other containers' lines are left out. That is a problem only if they hold runs too."""
        recent: defaultdict[str, deque[str]] = defaultdict(lambda: deque(maxlen=_SIGNATURE_LINES))
        reported = set()
        for number, line in lines:
            found = self.prefix.match(line)
            sender, bare = (found.groupdict().get("sender"), line[found.end() :]) if found else (None, line)
            if sender in (None, self.sender):
                yield number, bare
            elif sender not in reported:
                recent[sender].append(bare)
                if self.signature.search("".join(recent[sender])):
                    reported.add(sender)
                    on_problem(
                        number, f"{sender} logs runs too, but only {self.sender} is read; save each one's log apart"
                    )


def by_sender(text: str) -> list[str]:
    """The lines of each container, and those of none, in the order in which they first show."""
    lines = defaultdict(list)
    for line in text.split("\n"):
        found = ANY_PREFIX.match(line)
        lines[found and found["sender"]].append(line)
    return ["\n".join(own) for own in lines.values()]


def wrapper_of(line: str, signature: re.Pattern[str]) -> Wrapper | None:
    """Only the layers around this line, each inside the one before, so that logs which agents quote keep theirs."""
    present, sender = [], None
    for layer in _LAYERS:
        if found := re.match(layer, line):
            present.append(layer)
            sender = sender or found.groupdict().get("sender")
            line = line[found.end() :]
    nested = "".join(f"(?:{layer}" for layer in present) + ")?" * len(present)
    return Wrapper(re.compile(nested, re.MULTILINE), sender, signature) if present else None
