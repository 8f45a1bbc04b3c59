"""Trains the network that mast_monitor.meaning.speech.model runs."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional

from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.speech.pieces import EDGE, Vocabulary

LIKELY, SURE = 0.15, 0.75
"""The probabilities from which an act is likely, and sure."""
_SURE_FOR = {Act.OPENS: 0.5, Act.PROMISES: 0.85}
"""A greeting is an alarm only with much else beside it, and a last promise with very little."""
_LEVELS = 5.0
"""Whole numbers for each standard deviation of a stored vector. Fewer make a smaller file."""
_BATCH = 128


@dataclass(frozen=True)
class Lessons:
    texts: Sequence[str]
    acts: torch.Tensor
    """The probability of each act, one row for each text."""
    share: float
    """Of the texts that the student is shown."""
    states: torch.Tensor | None = None
    """How the teacher sees each text. The student learns to guess this too, which tells it more than the acts."""


@dataclass(frozen=True)
class Design:
    width: int = 56
    filters: int = 256
    hidden: int = 128
    steps: int = 16_000
    rate: float = 8e-3
    dropout: float = 0.1
    imitation: float = 0.1
    forgetting: float = 0.15
    """The share of the teacher's knowledge of words that is hidden in each step."""
    own_rate: float = 0.3


class Network(nn.Module):
    def __init__(self, design: Design, knowledge: torch.Tensor, state_size: int) -> None:
        super().__init__()
        self.design, self.knowledge = design, knowledge
        self.projection = nn.Linear(knowledge.shape[1], design.width, bias=False)
        nn.init.normal_(self.projection.weight, std=0.1)
        self.own = nn.Embedding.from_pretrained(torch.zeros(len(knowledge), design.width), freeze=False, sparse=True)
        self.window = nn.Linear(3 * design.width, design.filters)
        self.hidden = nn.Linear(design.filters, design.hidden)
        self.output = nn.Linear(design.hidden, len(Act))
        nn.init.constant_(self.output.bias, -3)
        self.state = nn.Linear(design.hidden, state_size)

    def forward(self, sentences: Sequence[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
        longest = max(map(len, sentences))
        numbers = torch.from_numpy(np.array([[EDGE, *one] + [EDGE] * (longest + 1 - len(one)) for one in sentences]))
        distinct, places = numbers.unique(return_inverse=True)
        # Half of the time a piece has only what the teacher knows of it, as a piece that is in no lesson will.
        own = self.own(distinct) * (torch.rand(len(distinct), 1) < 0.5)
        known = (
            self.knowledge[distinct]
            * (torch.rand(self.knowledge.shape[1]) > self.design.forgetting)
            / (1 - self.design.forgetting)
        )
        with torch.autocast("cpu"):
            vectors = functional.embedding(places, self.projection(known) + own)
            vectors = vectors + 0.15 * (torch.rand_like(vectors) - 0.5)
            windows = self.window(torch.cat([vectors[:, :-2], vectors[:, 1:-1], vectors[:, 2:]], 2))
        past_end = torch.arange(longest) >= torch.tensor([len(one) for one in sentences])[:, None]
        windows = windows + (-1e4 * past_end[..., None]).to(windows.dtype)
        strongest = functional.max_pool2d(windows.transpose(1, 2)[..., None], (longest, 1)).flatten(1)
        hidden = self.hidden(functional.dropout(strongest.float().relu(), self.design.dropout)).relu()
        return self.output(hidden), self.state(hidden)


def train(
    design: Design, course: Sequence[Lessons], pieces: list[str], knowledge: torch.Tensor
) -> dict[str, NDArray[Any]]:
    torch.manual_seed(0)
    chance, vocabulary = random.Random(0), Vocabulary(pieces)
    encoded = [vocabulary.encode(text) for lessons in course for text in lessons.texts]
    acts = torch.cat([lessons.acts for lessons in course])
    size = max((lessons.states.shape[1] for lessons in course if lessons.states is not None), default=1)
    states = torch.cat([torch.zeros(len(one.texts), size) if one.states is None else one.states for one in course])
    has_state = states.any(1, keepdim=True)
    stops = {number for number, piece in enumerate(pieces) if piece in ".。।!"}

    network = Network(design, knowledge, size)
    shared = [weights for weights in network.parameters() if weights is not network.own.weight]
    optimizers = [torch.optim.AdamW(shared, weight_decay=0.1, fused=True), torch.optim.SparseAdam([network.own.weight])]
    schedules = [
        torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, design.steps, pct_start=0.1)
        for optimizer, rate in zip(optimizers, (design.rate, design.rate * design.own_rate), strict=True)
    ]
    for _, batch in zip(range(design.steps), _batches(course, encoded, chance), strict=False):
        scores, guessed = network([_roughened(encoded[index], stops, len(pieces), chance) for index in batch])
        loss = functional.binary_cross_entropy_with_logits(scores, acts[batch])
        loss += design.imitation * ((guessed - states[batch]).square() * has_state[batch]).mean()
        network.zero_grad()
        loss.backward()
        for stepper in (*optimizers, *schedules):
            stepper.step()
    return _arrays(network, pieces)


def _batches(course: Sequence[Lessons], encoded: list[list[int]], chance: random.Random) -> Iterator[list[int]]:
    """Sentences of about one length go together, so that little work is spent on padding."""
    weights = np.cumsum([one.share / len(one.texts) for one in course for _ in one.texts]).tolist()
    while True:
        drawn = chance.choices(range(len(encoded)), cum_weights=weights, k=8 * _BATCH)
        drawn.sort(key=lambda index: len(encoded[index]) + 6 * chance.random())
        for start in chance.sample(range(0, len(drawn), _BATCH), 8):
            yield drawn[start : start + _BATCH]


def _roughened(numbers: list[int], stops: set[int], known: int, chance: random.Random) -> list[int]:
    """Real sentences hold words that no example has, and may lack their full stop."""
    numbers = numbers.copy()
    if numbers[-2] in stops and chance.random() < 0.2:
        del numbers[-2]
    for _ in range(chance.choice((0, 0, 1, 2))):
        numbers.insert(chance.randrange(1, len(numbers)), chance.randrange(1, known))
    return numbers


@torch.no_grad()
def _arrays(network: Network, pieces: list[str]) -> dict[str, NDArray[Any]]:
    vectors = network.projection(network.knowledge) + network.own.weight / 2
    unit = vectors.std() / _LEVELS
    return {
        "pieces": np.frombuffer("\n".join(pieces).encode(), np.uint8),
        "vectors": (vectors / unit).round().clamp(-127, 127).to(torch.int8).numpy(),
        "window": (network.window.weight.T * unit).contiguous().numpy(),
        "window_bias": network.window.bias.detach().numpy(),
        "hidden": network.hidden.weight.T.contiguous().numpy(),
        "hidden_bias": network.hidden.bias.detach().numpy(),
        "output": network.output.weight.T.contiguous().numpy(),
        "output_bias": network.output.bias.detach().numpy(),
        "thresholds": torch.tensor([(LIKELY, _SURE_FOR.get(act, SURE)) for act in Act]).logit().T.contiguous().numpy(),
    }
