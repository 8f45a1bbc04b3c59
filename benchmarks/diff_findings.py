"""Lists the findings that differ between the working tree and a commit: `./dev diff [COMMIT] [PATH ...]`.

Without paths it reads the runs in `../shared`. It exits with 1 if anything differs.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
RECORDINGS = ("corpus/runs.jsonl", "field/runs.jsonl", "field/pool.jsonl", "cases.jsonl", "captures")

Findings = dict[tuple[str, str], dict[str, Any]]  # by run and finding id


def checkout(commit: str) -> Path:
    """Kept for the next time, since its own `./dev` installs the dependencies that it had."""
    sha = subprocess.check_output(["git", "rev-parse", "--verify", f"{commit}^{{commit}}"], cwd=ROOT, text=True).strip()
    folder = ROOT / ".cache" / "commits" / sha
    if not (folder / "dev").exists():
        folder.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", sha], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def findings_in(tree: Path, paths: list[Path]) -> Findings:
    command = [tree / "dev", "replay", "--json", *paths]
    lines = subprocess.check_output(command, env=os.environ | {"MAST_REDACT": "false"}).splitlines()
    return {(run["run_id"], finding["id"]): finding for run in map(json.loads, lines) for finding in run["findings"]}


def differences(before: Findings, after: Findings) -> Iterator[str]:
    for key in sorted(before.keys() | after.keys()):
        old, new = before.get(key, {}), after.get(key, {})
        if old == new:
            continue
        shown = new or old
        title = f"{key[0]!r} {shown['mode']} {shown['severity']} {shown['detector']} at step {shown['raised_at']}"
        if old and new:
            changes = (f"{name} {old.get(name)!r} -> {new[name]!r}" for name in new if old.get(name) != new[name])
            yield f"~ {title}: {'; '.join(changes)}"
        else:
            yield f"{'+' if new else '-'} {title}: {shown['summary']!r}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev diff", description=__doc__)
    parser.add_argument("commit", nargs="?", default="HEAD")
    parser.add_argument("paths", nargs="*", type=Path, default=[SHARED / name for name in RECORDINGS])
    given = parser.parse_args()
    if missing := [path for path in given.paths if not path.exists()]:
        parser.error(f"{missing[0]} does not exist")
    try:
        with ThreadPoolExecutor() as pool:
            before, after = pool.map(findings_in, [checkout(given.commit), ROOT], [given.paths] * 2)
    except subprocess.CalledProcessError:
        return 2  # the command has printed the cause
    lines = list(differences(before, after))
    sys.stdout.writelines(f"{line}\n" for line in lines)
    print(f"{len(lines)} of {len(before | after)} findings differ.", file=sys.stderr)
    return bool(lines)


if __name__ == "__main__":
    sys.exit(main())
