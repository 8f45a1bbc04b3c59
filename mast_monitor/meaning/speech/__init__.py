"""What each sentence of a message does: claim, promise, ask, give up. A small learned model, in many languages."""

from collections.abc import Callable, Sequence
from functools import cache

from mast_monitor.meaning.speech.acts import Act, Sentence
from mast_monitor.meaning.speech.splitting import split

__all__ = ["Act", "Sentence", "sentences"]


def sentences(text: str) -> tuple[Sentence, ...]:
    """The speaker's own sentences, without code and block quotes. Of a long text, only the first and the last."""
    found = split(text)
    return _reader()(found) if found else ()


@cache
def _reader() -> Callable[[Sequence[str]], tuple[Sentence, ...]]:
    # Imported here, so that a command that reads no message does not wait for numpy.
    from mast_monitor.meaning.speech.model import Model

    return Model.load().read
