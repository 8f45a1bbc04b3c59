"""A small network: a vector for each piece of a word, a window of three pieces, and a layer over the sentence."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mast_monitor.meaning.speech.acts import Act, Sentence
from mast_monitor.meaning.speech.pieces import EDGE, Vocabulary

WEIGHTS = Path(__file__).with_name("weights.npz")
_ACT_BITS = np.array([act.value for act in Act])
_act = lru_cache(maxsize=1024)(Act)


class Model:
    def __init__(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        self._vocabulary = Vocabulary(arrays["pieces"].tobytes().decode().split("\n"))
        self._vectors = arrays["vectors"]
        self._window, self._window_bias = arrays["window"], arrays["window_bias"]
        self._hidden, self._hidden_bias = arrays["hidden"], arrays["hidden_bias"]
        self._output, self._output_bias = arrays["output"], arrays["output_bias"]
        self._thresholds = arrays["thresholds"][:, None]

    @classmethod
    def load(cls) -> Self:
        with np.load(WEIGHTS) as arrays:
            return cls(arrays)

    def read(self, texts: Sequence[str]) -> tuple[Sentence, ...]:
        encoded = list(map(self._vocabulary.encode, texts))
        if all(len(pieces) == 2 for pieces in encoded):  # only the edges: none of it is language
            return tuple([Sentence(text, _act(0), _act(0)) for text in texts])
        likely, sure = ((self._scores(encoded) >= self._thresholds) @ _ACT_BITS).tolist()
        return tuple(map(Sentence, texts, map(_act, likely), map(_act, sure)))

    def scores(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """The log-odds of each act, one row for each sentence."""
        return self._scores(map(self._vocabulary.encode, texts))

    def _scores(self, encoded: Iterable[list[int]]) -> NDArray[np.float32]:
        numbers, starts = [EDGE], []
        for pieces in encoded:
            starts.append(len(numbers) - 1)
            numbers += pieces
        numbers.append(EDGE)
        vectors = self._vectors.take(numbers, 0)
        windows = np.concatenate((vectors[:-2], vectors[1:-1], vectors[2:]), 1, dtype=np.float32)
        scored = windows @ self._window
        strongest = np.array([scored[start:end].max(0) for start, end in pairwise([*starts, len(scored)])])
        features = np.maximum(strongest + self._window_bias, 0)
        hidden = np.maximum(features @ self._hidden + self._hidden_bias, 0)
        scores: NDArray[np.float32] = hidden @ self._output + self._output_bias
        return scores
