"""`mast-trace` puts this folder on PYTHONPATH, so that each Python process under it imports this file at start."""

import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path


def _run_shadowed_sitecustomize() -> None:
    here = Path(__file__).parent
    spec = importlib.machinery.PathFinder.find_spec(__name__, [path for path in sys.path if Path(path) != here])
    if spec is not None and spec.loader is not None:
        module = sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


def _trace() -> None:
    # Only the first process complains: a later one may be code that an agent runs, and whose output it reads.
    is_first = os.environ.pop("_MAST_TRACE_FIRST", None)
    try:
        import mast_tracer.lifecycle
        import mast_tracer.losses
    except ImportError as error:
        if is_first:
            print(f"mast-trace: {sys.executable} runs untraced; install mast-tracer there ({error})", file=sys.stderr)
        return
    mast_tracer.losses.losses.is_guest = not is_first
    mast_tracer.init()
    if task := os.environ.pop("MAST_TRACE_TASK", None):
        mast_tracer.lifecycle.run_until_exit(task)


try:
    _run_shadowed_sitecustomize()
finally:
    _trace()
