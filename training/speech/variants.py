"""Unlabelled sentences for the teacher to read: the examples with other words, and spliced together."""

import random
from collections import defaultdict
from collections.abc import Sequence

import torch

from mast_monitor.meaning.speech.pieces import EDGE, WORD_START, Vocabulary
from training.speech.examples import Example

_NEIGHBOURS = 40
_SHORTEST_WORD = 4  # bytes; shorter pieces are grammar, which stays


def variants(examples: Sequence[Example], count: int, pieces: list[str], knowledge: torch.Tensor) -> list[str]:
    chance, vocabulary = random.Random(0), Vocabulary(pieces)
    encoded = [[number for number in vocabulary.encode(one.text) if number != EDGE] for one in examples]
    by_language = defaultdict(list)
    for example, numbers in zip(examples, encoded, strict=True):
        by_language[example.language].append(numbers)
    near = _neighbours(sorted({number for numbers in encoded for number in numbers}), pieces, knowledge)
    made = []
    for index in chance.choices(range(len(examples)), k=count):
        numbers = encoded[index]
        if chance.random() < 0.4:
            other = chance.choice(by_language[examples[index].language])
            numbers = (
                numbers[: chance.choice(_breaks(numbers, pieces))] + other[chance.choice(_breaks(other, pieces)) :]
            )
        share = chance.choice((0.15, 0.3, 0.6))
        swapped = [chance.choice(near[one]) if one in near and chance.random() < share else one for one in numbers]
        made.append("".join(pieces[number] for number in swapped).replace(WORD_START, " ").strip())
    return made


def _breaks(numbers: list[int], pieces: list[str]) -> Sequence[int]:
    """Between words, or between any pieces in a script without spaces."""
    starts = [at for at, number in enumerate(numbers) if at and pieces[number].startswith(WORD_START)]
    return starts if len(starts) > 1 else range(1, max(len(numbers), 2))


def _neighbours(numbers: list[int], pieces: list[str], knowledge: torch.Tensor) -> dict[int, list[int]]:
    """Synonyms, other forms and translations of each piece."""
    words = [number for number in numbers if len(pieces[number].lstrip(WORD_START).encode()) >= _SHORTEST_WORD]
    vectors = knowledge.bfloat16()
    nearest = [(vectors[some] @ vectors.T).topk(_NEIGHBOURS).indices for some in torch.tensor(words).split(512)]
    return dict(zip(words, torch.cat(nearest).tolist(), strict=True))
