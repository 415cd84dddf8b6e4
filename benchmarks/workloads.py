"""The work that every engine is given, and the state that it must hold after each step. It is seeded."""

import random
from itertools import accumulate
from string import ascii_lowercase
from typing import Any

SLIDING_ITEMS = 200
TITLES = {
    "W1": "1,000 distinct tiny steps",
    "W2": "200 steps of 10 kB beside a 1 MB payload",
    "W3": "1,000 steps that each return a longer list",
    "W3 sliding": f"the same list, cut to its last {SLIDING_ITEMS} items",
}


class Workload:
    """A loop of one step, which reads the count `i`, and writes the next count and item `i`.

    The item goes under a key of its own, which lasts two steps, or onto the end of the list `messages`.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.is_list = name.startswith("W3")
        self.payload: dict[str, Any] = {}
        self.items: list[Any]
        prose = Prose()
        if name == "W1":
            self.items = list(range(1000))
        elif name == "W2":
            self.items = [prose.text(10_000) for _ in range(200)]
            self.payload = {"customers": [prose.record(number) for number in range(10_000)]}
        else:
            # LangGraph would convert a dict with `role` and `content` into an object of its own.
            self.items = [{"by": ("tool", "user")[turn % 2], "text": prose.text(477)} for turn in range(1000)]
        self.steps = len(self.items)

    def longer(self, messages: list[Any], i: int) -> list[Any]:
        longer = [*messages, self.items[i]]
        return longer[-SLIDING_ITEMS:] if self.name == "W3 sliding" else longer

    def expected(self, done: int) -> dict[str, Any]:
        """The state once this many steps have run."""
        if self.is_list:
            first = max(0, done - SLIDING_ITEMS) if self.name == "W3 sliding" else 0
            return {"i": done, "messages": self.items[first:done]}
        return {"i": done, **self.payload, **{f"out{i}": self.items[i] for i in range(max(0, done - 2), done)}}


class Prose:
    """Made-up words with the frequencies of real ones (Zipf's law), so that they compress as prose does."""

    def __init__(self) -> None:
        self._chance = chance = random.Random(0)
        self._words = ["".join(chance.choices(ascii_lowercase, k=chance.randint(2, 9))) for _ in range(5000)]
        self._weights = list(accumulate(1 / rank for rank in range(1, 5001)))

    def text(self, length: int) -> str:
        return " ".join(self._chance.choices(self._words, cum_weights=self._weights, k=length // 3 + 1))[:length]

    def record(self, number: int) -> dict[str, Any]:
        """About 100 bytes of JSON."""
        owes = self._chance.randrange(10_000) / 100
        return {"id": number, "name": self.text(12), "owes": owes, "member": number % 3 == 0, "note": self.text(27)}
