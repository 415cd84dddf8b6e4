"""Seeded scripts that are hard to go on with, and edits to them."""

import random
import textwrap

from tests.tui.scripts.support import under_python, write

TOP = """
import collections, csv, functools, io, random, sqlite3
import numpy as np
import helpers
from helpers import CACHE
random.seed(1)
np.random.seed(2)
"""
HELPERS = """
CACHE = {}
RATE = 3
calls = 0
def price(n):
    global calls
    calls += 1
    CACHE[n] = n * RATE
    return n * RATE + calls
"""
# Each story is some statements that belong together, and ends by adding to `out`. `@` is a number that may be edited.
STORIES = [
    ["xs = [@]", "ys = xs", "box = {'ys': ys}", "ys.append(@)", "box['ys'].append(@)", "out.append(list(xs))"],
    [
        "base = np.arange(6) * @",
        "part = base[1:4]",
        "part += @",
        "base[2] = @",
        "out.append([*part, *base])",
    ],
    ["a = random.random() + @", "b = float(np.random.rand()) + @", "out.append([a, b, random.random()])"],
    [
        "src = [@, 2, 3, 4]",
        "gen = (n * @ for n in src)",
        "g = next(gen) + @",
        "src[2] = @",
        "out += [g, *gen]",
    ],
    [
        "class Tally:\n    total = @\n    def add(self, n):\n        Tally.total += n * @\n        self.last = n",
        "tally = Tally()",
        "tally.add(@)",
        "tally.add(@)",
        "out.append([Tally.total, tally.last, isinstance(tally, Tally)])",
    ],
    ["def collect(n, seen=[]):\n    seen.append(n + @)\n    return list(seen)", "collect(@)", "out.append(collect(@))"],
    ["p = helpers.price(@)", "CACHE['own'] = @", "out.append([p, helpers.price(@), dict(helpers.CACHE)])"],
    [
        "log = open('log.txt', 'w')",
        "log.write('@')",
        "log.write('@')",
        "log.close()",
        "with open('log.txt', 'a') as more:\n    more.write('@')",
        "out.append(open('log.txt').read())",
    ],
    ["rows = csv.reader(open('data.csv'))", "head = next(rows) * @", "out.append([head, list(rows), @])"],
    [
        "db = sqlite3.connect(':memory:')",
        "db.execute('create table t (n)')",
        "cursor = db.cursor()",
        "cursor.execute('insert into t values (@)')",
        "cursor.execute('select n + @ from t')",
        "out.append([cursor.fetchall(), @])",
    ],
    [
        "def make(step):\n    count = @\n"
        "    def more():\n        nonlocal count\n        count += step\n        return count\n    return more",
        "more_of = make(@)",
        "more_of()",
        "out.append(more_of() + @)",
    ],
    ["counts = collections.defaultdict(lambda: @)", "counts['a'] += @", "out.append([counts['a'], counts['b'] + @])"],
    [
        "RULES = {}",
        "def rule(function):\n    RULES[function.__name__] = function\n    return function",
        "@rule\ndef double(n):\n    return n * @",
        "ruled = [each(@) for each in RULES.values()]",
        "out.append(ruled)",
    ],
    [
        "total = @",
        "for n in range(6):\n    total += n * @",
        "if total % 2:\n    way = @\n    way += @\nelse:\n    way = -@",
        "try:\n    way += @\n    1 / (total % 2)\nexcept ZeroDivisionError:\n    way *= @\nelse:\n    way -= @",
        "out.append(way)",
    ],
]


def generate(chance):
    """A script with `@` in place of each number."""
    stories = [list(story) for story in chance.sample(STORIES, 5)]
    lines = ["out = []"]
    while stories := [story for story in stories if story]:
        lines.append(chance.choice(stories).pop(0))
    body = "\n".join([*lines, "open('result', 'w').write(repr(out))"]) + "\n"
    if chance.random() < 0.3 and "class " not in body:
        body = f"def main():\n{textwrap.indent(body, '    ')}if __name__ == '__main__':\n    main()\n"
    return TOP + body.replace("@rule", "\0rule")


class RandomProject:
    """A script, a module and a data file in `folder`. `result` is what the script last wrote."""

    def __init__(self, seed, parent):
        self.folder = parent / "ours"
        self._fresh = parent / "fresh"
        self._chance = random.Random(seed)
        self._pieces = generate(self._chance).split("@")
        self._numbers = [self._chance.randint(1, 9) for _ in self._pieces[1:]]
        self._files = {"helpers.py": HELPERS, "data.csv": "a,b\n1,2\n3,4\n"}
        self._save(self.folder)

    @property
    def result(self):
        return (self.folder / "result").read_text()

    def edit(self):
        """Change something, and return the result of a fresh run."""
        if (kind := self._chance.random()) < 0.1:
            self._files["helpers.py"] = self._files["helpers.py"].replace("RATE = ", "RATE = 1")
        elif kind < 0.2:
            self._files["data.csv"] += "5,6\n"
        else:
            self._numbers[self._chance.randrange(len(self._numbers))] += 11
        self._save(self.folder)
        self._save(self._fresh)
        assert under_python(self._fresh).stderr == ""
        return (self._fresh / "result").read_text()

    def _save(self, folder):
        filled = "".join(f"{piece}{number}" for piece, number in zip(self._pieces, [*self._numbers, ""], strict=True))
        for name, text in {**self._files, "job.py": filled.replace("\0", "@")}.items():
            write(folder, text, name)
