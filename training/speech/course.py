"""What the student is shown: the labelled sentences, and many more that the teacher has read."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

import torch

from mast_monitor.meaning.speech.splitting import split
from mast_monitor.steps import Transcript
from training.speech import examples
from training.speech.student import Lessons
from training.speech.teacher import Teacher, truth
from training.speech.variants import variants

_FROM_EACH_FRAME = 150
_VARIANTS = 130_000
_MOST_OVERHEARD = 40_000


@dataclass(frozen=True)
class Course:
    lessons: list[Lessons]
    pieces: list[str]
    knowledge: torch.Tensor


def prepare(transcripts: Iterable[Transcript]) -> Course:
    chance, teacher = random.Random(0), Teacher()
    written = examples.written("sentences")
    framed = examples.from_frames(_FROM_EACH_FRAME, chance)
    pieces, knowledge = teacher.word_knowledge()
    teacher.learn(written, framed)

    overheard = _overheard(transcripts, chance)
    seeds = [*written, *written, *chance.sample(framed, len(written))]
    groups = [[each.text for each in written], variants(seeds, _VARIANTS, pieces, knowledge), overheard]
    acts, states = (each.split(list(map(len, groups))) for each in teacher.read([x for each in groups for x in each]))
    lessons = [
        Lessons(groups[0], truth(written), 0.17, states[0]),
        Lessons([each.text for each in framed], truth(framed), 0.18),
        Lessons(groups[1], acts[1], 0.48, states[1]),
        Lessons(overheard, acts[2], 0.17, states[2]),
    ]
    return Course([each for each in lessons if each.texts], pieces, knowledge)


def _overheard(transcripts: Iterable[Transcript], chance: random.Random) -> list[str]:
    """Most of what agents really write performs no act, and is unlike anything that one would think up."""
    messages = (each for run in transcripts for each in run.messages if each.role in ("assistant", "user"))
    found = sorted({text for each in messages for text in split(each.text or "")})
    return chance.sample(found, min(len(found), _MOST_OVERHEARD))
