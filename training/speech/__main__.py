"""Trains the speech-act model, and prints how it does on sentences that it has not seen."""

import argparse
from pathlib import Path

import numpy as np

from mast_monitor.inputs.readers.files import Reader
from mast_monitor.meaning.speech.model import WEIGHTS, Model
from mast_monitor.steps import Transcript
from training.speech import course, examples, scores, student

parser = argparse.ArgumentParser(prog="python -m training.speech", description=__doc__)
parser.add_argument("transcripts", nargs="*", type=Path, help="real runs, whose sentences the teacher labels")
given = parser.parse_args()

runs = (run for _, run in Reader(print).read(given.transcripts) if isinstance(run, Transcript))
prepared = course.prepare(runs)
arrays = student.train(student.Design(), prepared.lessons, prepared.pieces, prepared.knowledge)
np.savez_compressed(WEIGHTS, **arrays)
for folder in ("unseen", "other-languages"):
    print(f"{folder}\n{scores.table(Model(arrays), examples.written(folder))}")
