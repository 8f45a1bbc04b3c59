"""What a shell command, a piece of code, an SQL statement or an HTTP method does."""

import re
from collections.abc import Iterator

from mast_monitor.meaning.actions.names import verb_of_name
from mast_monitor.meaning.text import ends
from mast_monitor.steps import Verb

_READ = 2000
_PROGRAMS: dict[Verb, str] = {
    "read": """cat head tail less more nl ls tree find grep egrep rg ag wc diff stat file pwd which whereis env printenv
        ps df du sort uniq cut awk sed jq curl strings xxd od id whoami uname date log logs status blame show branch get
        describe list select view search_file search_dir find_file open goto""",
    "change": """rm mv cp mkdir rmdir touch chmod chown ln tee patch kill pkill tar unzip wget export install uninstall
        add apply commit checkout switch restore reset revert stash merge rebase cherry-pick push pull clone create
        delete edit insert update drop alter start stop restart scale rollout up down str_replace undo_edit mutation
        post put""",
    "check": """pytest unittest tox nox jest vitest mocha rspec phpunit ctest test tests check lint build compile make
        ninja cmake mvn gradle gradlew tsc mypy ruff flake8 eslint pylint gcc g++ clang javac vet clippy verify""",
    "wait": "sleep wait watch",
    "note": "cd echo printf true set source . time exit",
    "finish": "submit",
}
_VERBS = {program: verb for verb, programs in _PROGRAMS.items() for program in programs.split()}
_PROGRAM_THAT_CHECKS = re.compile(r"test|spec\b|build|check|lint|verify")
_BY_WEIGHT: tuple[Verb, ...] = ("finish", "change", "check", "run", "read", "wait", "note")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|#[ ].*""")
_SEPARATOR = re.compile(r"&&|\|\||[;|\n]")
_WRITES = re.compile(
    r"(?<![\d&=<>-])>>?\s*(?!/dev/|&)[\w./~$]|\b(?:sed|perl)\b[^|;&]* -\w*i\b"
    r"| -X ?(?:POST|PUT|PATCH|DELETE)| --data\b| -delete\b"
)
_CALL = re.compile(r"\b([a-zA-Z_]\w+)\(")
_CODE_THAT_WRITES = re.compile(r"\.(?:write\w*|to_csv|to_excel|save\w*|dump|post|put|delete|commit|unlink|rename)\(")
_SLEEPS = re.compile(r"\bsleep[ (]\d")
_BATCH = re.compile(r"\b(?:limit|top|batch[_-]?size)\W{1,3}\d", re.IGNORECASE)
_MADE_UP = re.compile(r"(?<!sleep\()\brandom\.(?:uniform|normal|gauss)\(|\b(?:mock|dummy|synthetic|simulated)_\w+ ?= ")
_TEST_FILE = re.compile(r"\btests?/|\btest_\w+\.\w|_(?:test|spec)\.\w|\.(?:test|spec)\.\w|Test\.java")
_LINTER = re.compile(r"lint|\b(?:ruff|mypy|flake8|tsc|clippy|vet)\b")
_SKIP = re.compile("skip|xfail|disabl|ignor|quarantin", re.IGNORECASE)
_SKIPS_A_TEST = re.compile(
    r"mark\.(?:skip|xfail)\b|unittest\.skip\b|\b(?:it|test|describe|t)\.[sS]kip\(|@Disabled|@Ignore"
)


def verb_of_command(command: str) -> Verb:
    if _WRITES.search(bare := _bare(command)) or _CODE_THAT_WRITES.search(command, 0, 4 * _READ):
        return "change"
    return min(_verbs_in(bare), key=_BY_WEIGHT.index, default="run")


def also_checks(command: str) -> bool:
    """As `sed -i ... && make` does."""
    return "&&" in command and "check" in _verbs_in(_bare(command))


def _bare(command: str) -> str:
    """Without quoted text, comments and here-documents."""
    first, _, body = ends(command, _READ).partition("<<")
    return _QUOTED.sub("''", first + body.partition("\n")[0])


def _verbs_in(bare: str) -> Iterator[Verb]:
    return (_verb_of_words(words) for part in _SEPARATOR.split(bare) if (words := part.split()))


def _verb_of_words(words: list[str]) -> Verb:
    """`git log`, `npm run build` and `python -m pytest` tell by a later word."""
    for word in [word.rpartition("/")[2].lower() for word in words[:6] if word[0] != "-" and "=" not in word][:3]:
        if word in _VERBS:
            return _VERBS[word]
        if _PROGRAM_THAT_CHECKS.search(word):
            return "check"
    return "run"


def verb_of_code(code: str) -> Verb:
    """Code that calls tools as functions does what they do."""
    called = {verb_of_name(name) for name in _CALL.findall(ends(code, 2 * _READ)) if "_" in name}
    if "finish" in called:
        return "finish"
    if _CODE_THAT_WRITES.search(code, 0, 4 * _READ):
        return "change"
    return "read" if called == {"read"} else "run"


def verb_of_operation(operation: str) -> Verb | None:
    """For a tool that does many things: its HTTP method, its subcommand, or the first word of its SQL."""
    word = operation[:40].strip().partition(" ")[0]
    return _VERBS.get(word.lower()) or verb_of_name(word)


def pauses(request: str) -> bool:
    return bool(_SLEEPS.search(request, 0, _READ))


def works_in_batches(request: str) -> bool:
    return bool(_BATCH.search(request, 0, _READ))


def makes_up_data(code: str) -> str | None:
    """The piece of the code that does."""
    return found[0] if (found := _MADE_UP.search(code, 0, 4 * _READ)) else None


def names_a_test_file(request: str) -> bool:
    return bool(_TEST_FILE.search(request, 0, _READ))


def only_talks(command: str) -> bool:
    return command == "true" or (command.startswith("echo ") and "$" not in command)


def only_lints(request: str) -> bool:
    return bool(_LINTER.search(request, 0, _READ)) and "test" not in request[:_READ]


def names_a_skip(report: str) -> bool:
    return bool(_SKIP.search(report, 0, 4 * _READ))


def skips_a_test(request: str) -> bool:
    """Not in the text that an edit replaces. An edit's keys are sorted, so that comes last."""
    return bool(_SKIPS_A_TEST.search(request.partition(',"old')[0], 0, 4 * _READ))
