"""What each framework's stop words, notices and ledgers mean. Detectors get this as `Step.kind` and `Step.facts`."""

from collections.abc import Sequence

from mast_monitor.meaning.conventions.autogen import AG2, AutoGen, MagenticOne
from mast_monitor.meaning.conventions.common import Conventions
from mast_monitor.meaning.conventions.pipelines import AppWorld, ChatDev, CrewAI, HyperAgent, MetaGPT

FRAMEWORKS: dict[str, type[Conventions]] = {
    "ag2": AG2,
    "autogen": AutoGen,
    "magentic-one": MagenticOne,
    "metagpt": MetaGPT,
    "chatdev": ChatDev,
    "crewai": CrewAI,
    "hyperagent": HyperAgent,
    "appworld": AppWorld,
}


def conventions_of(framework: str | None, stop_words: Sequence[str] = ()) -> Conventions:
    """A reader of one run's steps. A framework without an entry has the conventions that all share."""
    name = (framework or "").strip().lower().replace("_", "-").replace(" ", "-")
    return FRAMEWORKS.get(name, Conventions)(stop_words)
