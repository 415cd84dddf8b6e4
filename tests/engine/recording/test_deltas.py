"""Each version of a long value comes back whole, wherever it differs from the one before."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import queuety
from tests.engine.support import chain, writes

SAMPLE = Path(__file__).parent / "formats" / "v2-deltas.queuety"


@pytest.mark.parametrize("seed", range(4))
def test_versions_that_differ_anywhere_come_back(tmp_path, seed):
    chance = random.Random(seed)
    alphabet = ["a", "ab", "abcdefgh"][seed % 3]  # With few letters, the shared start and end could overlap.
    versions = ["".join(chance.choices(alphabet, k=80_000))]
    for _ in range(40):
        text = versions[-1]
        start = chance.choice([0, len(text), chance.randrange(len(text) + 1)])
        new = "".join(chance.choices(alphabet, k=chance.choice([0, 1, 5000])))
        versions.append(text[:start] + new + text[start + chance.choice([0, 1, 4000]) :])
    chain(*(writes(text=text) for text in versions)).dispatch(record=tmp_path / "run.queuety")
    frames = queuety.load(tmp_path / "run.queuety").frames
    for number in chance.sample(range(len(versions)), len(versions)):
        assert frames[number + 1].data["text"] == versions[number]
    assert (tmp_path / "run.queuety").stat().st_size < 300_000


def test_the_sample_opens(tmp_path):
    run = queuety.load(shutil.copy(SAMPLE, tmp_path))
    assert run.data["text"] == "a" * 40_000 + " and " + "b" * 40_000


@pytest.mark.parametrize("position", [0, 1, 4, 5, 9, 17, -1])
def test_a_damaged_delta_is_reported(tmp_path, position):
    path = shutil.copy(SAMPLE, tmp_path)
    with closing(sqlite3.connect(path)) as database, database:
        [(data,)] = database.execute("SELECT data FROM blobs WHERE base > 0")
        damaged = bytearray(data)
        damaged[position] ^= 1
        database.execute("UPDATE blobs SET data = ? WHERE base > 0", (damaged,))
    with pytest.raises(queuety.QueuetyError, match="damaged"):
        dict(queuety.load(path).data)
