"""Gives forged recordings to every reader, and notes in `problems` each that ends in anything but a clear error.

To look into one: python -m tests.faults.fuzz SOUND.queuety FIRST_SEED COUNT
"""

import faulthandler
import random
import shutil
import sys
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

import queuety
from queuety.api.frames import Frames
from queuety.recording import Timeline
from queuety_tui.cli.main import main
from queuety_tui.common.masking import Masking
from queuety_tui.ui.state.listing import Group
from queuety_tui.ui.state.tree import Tree, TreeMemory
from queuety_tui.ui.state.view import TreeRows
from tests.engine.support import everything
from tests.faults.forging import forge

SECONDS_A_SEED = 60
FORGED = "forged.queuety"


def timelines():
    recording = queuety.load(FORGED).recording
    return [Timeline(recording, branch.id) for branch in recording.branches()]


def load(sound):
    run = queuety.load(FORGED)
    yield run.status, run.waiting_for, run.findings, run.advice and run.advice.as_dict()
    for timeline in timelines():
        yield everything(Frames(timeline)), [frame.data for frame in Frames(timeline)]


def tree(sound):
    memory = TreeMemory(Masking())
    memory.folds.to_depth(4)
    memory.folds.set((Group.RESERVED,), unfolded=True)
    timeline = timelines()[-1]
    for number in range(len(timeline)):
        rows = TreeRows(Tree(timeline.at(number), memory))
        yield [rows.draw(index, 80) for index in range(0, len(rows), 1 + len(rows) // 40)]


def commands(sound):
    for line in (
        "show F --all --state",
        "show F --json --state",
        "show F --mermaid",
        "check F",
        "diff F@main S",
        "diff S F --json",
        "share F copy.queuety",
    ):
        Path("copy.queuety").unlink(missing_ok=True)
        sys.argv = [
            "queuety",
            *({"F": FORGED, "F@main": f"{FORGED}@main", "S": sound}.get(word, word) for word in line.split()),
        ]
        with suppress(SystemExit):
            yield main()


def try_seed(sound, seed):
    shutil.copy(sound, FORGED)
    how = forge(FORGED, random.Random(seed))
    for reader in (load, tree, commands):
        try:
            list(reader(sound))
        except queuety.QueuetyError:
            pass
        except Exception as error:
            ours = [
                frame for frame in traceback.extract_tb(error.__traceback__) if "site-packages" not in frame.filename
            ]
            where = f"{Path(ours[-1].filename).name}:{ours[-1].lineno}"
            with open("problems", "a") as problems:
                print(f"{where} {error!r:.100} in {reader.__name__}, seed {seed}, {how}", file=problems)


if __name__ == "__main__":
    sound, first, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    warnings.simplefilter("ignore")
    faulthandler.enable()
    for seed in range(first, first + count):
        faulthandler.dump_traceback_later(SECONDS_A_SEED, exit=True, file=sys.__stderr__)
        Path("seed").write_text(str(seed))
        try_seed(sound, seed)
