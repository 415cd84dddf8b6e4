"""Masking a text that is cut into pieces at any places."""

import random
import re

import pytest

from queuety.secrets import MASK, Pieces, Secrets

SECRETS = ["sk-live-0123456789", "sk-test-987654321", "two\nlines-of-a-key", "pässwörd-1"]
WORDS = ["sk-", "sk-live-012", "sk-test", "two\nli", "päss", "plain", "\n", "token:", "\x1b[1m", "x" * 150, "[", "="]


def through_pieces(text, generator):
    secrets = Secrets()
    secrets.add(SECRETS)
    pieces = Pieces()
    shown = []
    data = text.encode()
    while data:
        length = generator.choice([1, 1, 2, 5, 40])
        shown.append(pieces.take(data[:length], secrets))
        data = data[length:]
    return (b"".join(shown) + pieces.release()).decode(errors="replace")


@pytest.mark.parametrize("seed", range(5))
def test_each_secret_is_masked_and_all_else_passes_unchanged(seed):
    generator = random.Random(seed)
    for _ in range(50):
        words = generator.choices([*SECRETS, *WORDS], k=30)
        # The first three characters of a secret may show before it is known for one.
        patterns = [f"(?s:.{{0,3}}){re.escape(MASK)}" if word in SECRETS else re.escape(word) for word in words]
        assert re.fullmatch(" , ".join(patterns), through_pieces(" , ".join(words), generator))
