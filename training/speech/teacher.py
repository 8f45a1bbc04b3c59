"""A multilingual encoder: what it knows of words, and, once it has learned the acts, what it makes of sentences."""

import json
import random
import re
from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from mast_monitor.meaning.speech import Act
from mast_monitor.meaning.speech.pieces import LONGEST_PIECE
from training.speech.examples import Example

NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# The teacher's vocabulary serves a hundred languages. Of each script, this many of its commonest pieces are kept.
SCRIPTS = {
    "[a-zß-ɏḀ-ỿ]+": 50_000,  # noqa: RUF001
    "[а-џ]+": 11_000,  # noqa: RUF001
    "[ء-ي]+": 5_500,
    "[ऀ-ॿ]+": 3_500,
    "[가-힣]+": 4_500,
    "[ぁ-ヿ一-鿿]+": 14_000,
    r"[!-/:-@\[-`{-~0。、।؟،¿¡€£—–•→✅✓✔❌⚠🎉👍]?": 200,  # noqa: RUF001
}
_EPOCHS = 4
_BATCH = 32
_LONGEST = 56  # tokens
_STATE = 64  # numbers of the teacher's view of a sentence that the student is shown


def truth(examples: Sequence[Example]) -> torch.Tensor:
    return (torch.tensor([each.acts.value for each in examples])[:, None] >> torch.arange(len(Act)) & 1).float()


class Teacher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.tokenizer, self.encoder = AutoTokenizer.from_pretrained(NAME), AutoModel.from_pretrained(NAME).eval()
        self.output = nn.Linear(self.encoder.config.hidden_size, len(Act))
        nn.init.constant_(self.output.bias, -3)

    @torch.no_grad()
    def word_knowledge(self) -> tuple[list[str], torch.Tensor]:
        """The pieces, and for each its input vector (which knows its grammar) beside its meaning in any language."""
        pieces = self._commonest_pieces()
        numbers = torch.tensor(list(pieces.values()))
        alone = torch.tensor([self.tokenizer.cls_token_id, 0, self.tokenizer.sep_token_id]).repeat(len(numbers), 1)
        alone[:, 1] = numbers
        with torch.autocast("cpu"):
            meanings = torch.cat([self.encoder(batch).last_hidden_state.mean(1) for batch in alone.split(512)])
        halves = (self.encoder.get_input_embeddings()(numbers), meanings.float())
        return list(pieces), torch.cat([functional.normalize(half - half.mean(0)) for half in halves], 1)

    def learn(self, written: Sequence[Example], framed: Sequence[Example]) -> None:
        chance, batches = random.Random(0), []
        for _ in range(_EPOCHS):
            drawn = [*written, *chance.sample(framed, len(written) // 3)]
            drawn.sort(key=lambda each: len(each.text) + 25 * chance.random())
            starts = range(0, len(drawn), _BATCH)
            batches += [drawn[start : start + _BATCH] for start in chance.sample(starts, len(starts))]
        self.encoder.embeddings.requires_grad_(False)  # or the words of the examples drift away from all others
        groups = [{"params": self.encoder.encoder.parameters()}, {"params": self.output.parameters()}]
        optimizer = torch.optim.AdamW(groups, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, [1.5e-4, 4e-3], len(batches), pct_start=0.1)
        for batch in batches:
            scores = self.output(self._states([each.text for each in batch]))
            optimizer.zero_grad()
            functional.binary_cross_entropy_with_logits(scores, truth(batch)).backward()
            optimizer.step()
            schedule.step()

    @torch.no_grad()
    def read(self, texts: Sequence[str]) -> tuple[torch.Tensor, torch.Tensor]:
        """The probability of each act, and the main directions of the state from which it was worked out."""
        lengths = torch.tensor([len(each) for each in self.tokenizer(list(texts))["input_ids"]])
        states = torch.zeros(len(texts), self.output.in_features)
        for batch in lengths.argsort().split(128):
            states[batch] = self._states([texts[index] for index in batch])
        main = (states - states.mean(0)) @ torch.pca_lowrank(states, _STATE)[2]
        return self.output(states).sigmoid(), main / main.std()

    def _states(self, texts: list[str]) -> torch.Tensor:
        encoded = self.tokenizer(texts, padding=True, truncation=True, max_length=_LONGEST, return_tensors="pt")
        with torch.autocast("cpu"):
            states = self.encoder(**encoded).last_hidden_state.float()
        present = encoded.attention_mask[..., None]
        return (states * present).sum(1) / present.sum(1)

    def _commonest_pieces(self) -> dict[str, int]:
        listed = json.loads(self.tokenizer.backend_tokenizer.to_str())["model"]["vocab"]
        numbers: dict[str, int] = {}
        for number, (piece, _) in sorted(enumerate(listed), key=lambda entry: -entry[1][1]):
            if piece.lower() not in numbers or piece.islower():
                numbers[piece.lower()] = number
        kept = {"<s>": numbers["<s>"]}
        for script, count in SCRIPTS.items():
            written = re.compile(f"▁?{script}")
            fitting = [piece for piece in numbers if len(piece) <= LONGEST_PIECE and written.fullmatch(piece)]
            kept |= {piece: numbers[piece] for piece in fitting[:count]}
        return kept
