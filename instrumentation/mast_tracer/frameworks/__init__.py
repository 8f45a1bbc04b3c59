"""Hooks each supported framework when the program imports it, whether before or after `init()`."""

import functools
import importlib
import importlib.metadata
import re
import sys
from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import wrapt

from mast_tracer import tracer
from mast_tracer.losses import contained, losses
from mast_tracer.patching import Hook, Hooks, patch


class Framework(NamedTuple):
    hooks: str  # the module in this package
    distribution: str
    oldest: str
    too_new: str
    companion: str = "sys"  # tells the framework from a module of the program that has the same common name


# By the module whose import shows that the program uses the framework.
FRAMEWORKS = {
    "autogen": Framework("ag2_classic", "autogen", "0.9.10", "0.15"),
    "ag2": Framework("ag2", "ag2", "1.2", "2"),
    "autogen_agentchat": Framework("agentchat", "autogen-agentchat", "0.7", "0.8"),
    "metagpt": Framework("metagpt", "metagpt", "0.8.2", "0.9"),
    "workflow.graph": Framework("chatdev", "chatdev", "0.1", "0.2", companion="runtime.node.executor.agent_executor"),
    "crewai": Framework("crewai", "crewai", "1.15", "2"),
    "langgraph.pregel": Framework("langgraph", "langgraph", "1.0", "2"),
    "agents": Framework("openai_agents", "openai-agents", "0.28", "0.29", companion="agents.run"),
    "pydantic_ai": Framework("pydantic_ai", "pydantic-ai-slim", "2.82", "3"),
    "smolagents": Framework("smolagents", "smolagents", "1.26", "2"),
    "strands": Framework("strands", "strands-agents", "1.70", "2", companion="strands.agent.agent"),
    "agent_framework": Framework("agent_framework", "agent-framework-core", "1.26", "2"),
    "google.adk": Framework("google_adk", "google-adk", "2.17", "3"),
    "claude_agent_sdk": Framework("claude_agent_sdk", "claude-agent-sdk", "0.2", "0.3"),
    "openai": Framework("openai_client", "openai", "1.0", "4"),
    "anthropic": Framework("anthropic_client", "anthropic", "0.49", "3"),
    "google.genai": Framework("google_genai", "google-genai", "1.20", "4"),
    "litellm": Framework("litellm", "litellm", "1.0", "2"),
}
# Model clients and frameworks that have no hooks.
UNHOOKED = (
    "agno",
    "cerebras.cloud.sdk",
    "cohere",
    "google.generativeai",
    "groq",
    "haystack",
    "huggingface_hub.inference._client",
    "llama_index.core",
    "mistralai",
    "ollama",
    "semantic_kernel",
    "together",
    "vertexai.generative_models",
    "xai_sdk",
)

_CLIENTS = ("openai_client", "anthropic_client", "google_genai")
_awaited: set[tuple[str, str]] = set()


def install() -> None:
    for module, framework in FRAMEWORKS.items():
        _when_imported(module, framework.hooks, functools.partial(_hook_framework, framework))
    for module in UNHOOKED:
        _when_imported(module, "warning", _warn_unhooked)


def _is_covered() -> bool:
    """A hooked framework imports clients for its own calls, which are traced whatever the client."""
    return any(name in sys.modules and known.hooks not in _CLIENTS for name, known in FRAMEWORKS.items())


def _warn_unhooked(module: ModuleType) -> None:
    if not _is_covered() and not losses.is_guest:
        name = module.__name__.partition("._")[0]
        advice = (
            "send its OpenTelemetry spans to the collector (docs/spans.md), or report them by hand (docs/tracer.md)"
        )
        losses.warn_once(name, f"{name} has no hooks, so its calls may go unseen: {advice}")


def _when_imported(module: str, purpose: str, act: Callable[[ModuleType], None]) -> None:
    def imported(loaded: ModuleType) -> None:
        _awaited.discard((module, purpose))
        if tracer.active is not None:
            with contained:
                act(loaded)

    if (loaded := sys.modules.get(module)) is not None:
        imported(loaded)
    elif (module, purpose) not in _awaited:
        _awaited.add((module, purpose))
        wrapt.register_post_import_hook(imported, module)


def _hook_framework(framework: Framework, module: ModuleType) -> None:
    if framework.companion not in sys.modules:
        return
    try:
        version = importlib.metadata.version(framework.distribution)
    except importlib.metadata.PackageNotFoundError:  # a clone or a fork
        version = str(getattr(module, "__version__", ""))
    if version and not _release(framework.oldest) <= _release(version) < _release(framework.too_new):
        _warn_unsupported(framework, version)
    hooks: Hooks = importlib.import_module(f"{__name__}.{framework.hooks}").hooks
    for target, hook in hooks.by_target.items():
        home, _, path = target.partition(":")
        _when_imported(home, path, functools.partial(_hook_target, framework, version, path, hook))


def _hook_target(framework: Framework, version: str, path: str, hook: Hook, module: ModuleType) -> None:
    *owners, name = path.split(".")
    try:
        patch(functools.reduce(getattr, owners, module), name, hook)
    except AttributeError:
        if version:
            _warn_unsupported(framework, version)


def _release(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version)[:3])


def _warn_unsupported(framework: Framework, version: str) -> None:
    if framework.hooks in _CLIENTS and _is_covered():
        return
    losses.warn_once(
        framework.hooks,
        f"{framework.distribution} {version} is not a supported version (>={framework.oldest},<{framework.too_new}, "
        "as released): its runs may be traced only in part, and the program runs on",
    )
