"""Under `run --quiet`, a program gives the output, the files and the exit status that `python` gives it."""

import pytest

import queuety
from tests.support.command import queuety_command
from tests.tui.scripts.support import record, under_python, write

pytestmark = pytest.mark.long

PROGRAMS = {
    "flat": """
        '''A docstring.'''
        from __future__ import annotations
        import sys
        xs: list[int] = [1]
        ys = xs
        ys.append(2)
        print(xs, __doc__, __name__, sys.argv[1:], __annotations__)
        print(sorted(name for name in globals() if not name.startswith("__")))
    """,
    "a redirection that ends with the first streams": """
        import io, sys
        print(sys.stdout is sys.__stdout__, sys.stderr is sys.__stderr__)
        sys.stdout = io.StringIO()
        print("hidden")
        sys.stdout = sys.__stdout__
        print("shown")
    """,
    "classes": """
        import enum, pickle
        from dataclasses import dataclass, field
        class Colour(enum.Enum):
            RED = 1
        @dataclass
        class Basket:
            items: list = field(default_factory=list)
            def add(self, item):
                self.items.append(item)
                return self
        class Big(Basket):
            def add(self, item):
                return super().add(item * 2)
        basket = Big().add(1).add(2)
        print(pickle.loads(pickle.dumps(basket)), Colour.RED)
    """,
    "main with argparse": """
        import argparse, sys
        def main(argv=None):
            '''Counts.'''
            parser = argparse.ArgumentParser()
            parser.add_argument("words", nargs="*")
            parser.add_argument("--out", type=argparse.FileType("w"), default="out.txt")
            options = parser.parse_args(argv)
            for word in options.words:
                options.out.write(word)
            print(main.__doc__, sorted(locals()))
            return 3
        if __name__ == "__main__":
            sys.exit(main())
    """,
    "click": """
        import click
        @click.group()
        def cli():
            print("group")
        @cli.command()
        @click.argument("name")
        def one(name):
            greeting = f"hello {name}"
            click.echo(greeting)
        if __name__ == "__main__":
            cli()
    """,
    "asyncio": """
        import asyncio
        async def fetch(n):
            await asyncio.sleep(0.001 * n)
            print("fetched", n)
            return n * 2
        async def main():
            first = await fetch(1)
            rest = await asyncio.gather(fetch(30), fetch(2))
            async with asyncio.TaskGroup() as group:
                task = group.create_task(fetch(4))
            print(first, rest, task.result())
        asyncio.run(main())
    """,
    "pools and threads": """
        import multiprocessing, threading
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        def square(n):
            total = n * n
            return total
        if __name__ == "__main__":
            print(square(2))
            for method in ("fork", "spawn"):
                with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
                    print(list(pool.map(square, range(4))))
            with ThreadPoolExecutor(2) as pool:
                print(sum(pool.map(square, range(4))))
            threading.Timer(0.05, print, ["late"]).start()
    """,
    "generators and files": """
        import csv
        def numbers():
            for n in range(3):
                print("making", n)
                yield n
        source = numbers()
        first = next(source)
        with open("out.csv", "w", newline="") as file:
            writer = csv.writer(file)
            writer.writerows([n] for n in source)
        left_open = open("out.txt", "w")
        left_open.write("written out at the end")
    """,
    "loops": """
        total = 0
        for n in range(10):
            if n % 2:
                continue
            for m in range(n):
                total += m
                if total > 20:
                    break
            else:
                total += 1
        else:
            print("ended", n)
        while (total := total - 7) > 0:
            print(total)
        match [total, 1]:
            case [a, 1] if a <= 0:
                print("low", a)
    """,
    "objects are freed when they would be": """
        class Noisy:
            def __del__(self):
                print("freed")
        def make():
            inner = Noisy()
            print("made")
            del inner
            print("after del")
            last = Noisy()
        kept = Noisy()
        kept = None
        print("after rebinding")
        make()
        print("after return")
    """,
    "warnings": """
        import warnings
        def old():
            warnings.warn("old", DeprecationWarning, stacklevel=2)
        for _ in range(5):
            old()
        print(1 is 1)
    """,
    "a traceback": """
        def divide(n):
            return (1 +
                    n / 0)
        def outer():
            try:
                divide(1)
            except ZeroDivisionError as error:
                raise ValueError("bad") from error
        try:
            result = [outer()]
        finally:
            print("cleaning up")
    """,
    "an exit with a message": "import sys\nprint('before')\nsys.exit('no input')",
    "a syntax error": "print('never')\nx = (1 +\n",
    "its own hooks": """
        import atexit, logging, sys
        logging.basicConfig(level=logging.INFO, format="%(funcName)s:%(lineno)d %(message)s")
        atexit.register(print, "bye")
        sys.excepthook = lambda *error: print("hook", error[1])
        def work():
            logging.info("working")
        work()
        raise KeyError(input())
    """,
    "a fork": """
        import os, sys
        if os.fork() == 0:
            print("child")
            sys.exit(4)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """,
    "its caller's frame": """
        import duckdb, pandas as pd
        def cheap(table):
            limit = 2
            return table.query("n < @limit")
        df = pd.DataFrame({"n": [1, 2, 3]})
        print(df.pipe(cheap).assign(m=1).to_dict("list"), duckdb.sql("select sum(n) from df").fetchall())
        df[df.n > 1]["n"] = 0
    """,
    "objects that notice being looked at": """
        import io, sys
        from unittest.mock import MagicMock
        class Eager:
            def __getattr__(self, name):
                print("asked for", name)
            def __call__(self):
                pass
        class Loud:
            def __getstate__(self):
                print("stored")
            def __repr__(self):
                print("shown")
        class Unhashable(type):
            __eq__ = None
        class Odd(metaclass=Unhashable):
            pass
        mocks, eager, rows, loud, odd = [MagicMock()], Eager(), [Eager()], Loud(), Odd()
        deep = []
        for _ in range(5000):
            deep = [deep]
        print(mocks[0].mock_calls, isinstance(sys.stdout, io.TextIOWrapper))
    """,
    "decorators and recursion": """
        import functools, inspect
        @functools.cache
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)
        def depth(n):
            return 0 if n == 0 else 1 + depth(n - 1)
        def counter():
            count = 0
            def more():
                nonlocal count
                count += 1
                return count
            return more
        more = counter()
        print(fib(40), depth(900), more(), more(), inspect.getsource(depth))
    """,
}


def outcome(done, folder):
    files = {path.name: path.read_bytes() for path in folder.glob("out.*")}
    for name in files:
        (folder / name).unlink()
    return done.returncode, done.stdout, done.stderr, files


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_does_what_it_does_under_python(tmp_path, name):
    if "duckdb" in PROGRAMS[name]:
        pytest.importorskip("duckdb")
    write(tmp_path, PROGRAMS[name])
    expected = outcome(under_python(tmp_path, "one", "two", input="typed\n"), tmp_path)
    assert expected[1] or expected[2]
    assert outcome(record(tmp_path, "one", "two", input="typed\n"), tmp_path) == expected


def test_a_package_runs_as_a_module_with_its_own_modules(tmp_path):
    write(tmp_path, "", "shop/__init__.py")
    write(tmp_path, "RATE = 2\ndef price(n):\n    gross = n * RATE\n    return gross\n", "shop/prices.py")
    write(tmp_path, "from .prices import price\ntotal = price(4)\nprint(total, __spec__.name)\n", "shop/job.py")
    done = queuety_command("run", "--quiet", "--record", "r.queuety", "-m", "shop.job", cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("8 shop.job\n", "")
    assert queuety.load(tmp_path / "r.queuety").frames[2].children[1].data == {"n": 4, "gross": 8}


@pytest.mark.parametrize(
    "route",
    [
        "import flows",
        "from lib import flows",
        "import runpy; runpy.run_path('flows.py')",
        "import sys\nsys.path += ['lib']\nimport deep",
    ],
)
def test_a_file_that_comes_to_a_workflow_by_another_module_is_followed_as_one(tmp_path, route):
    workflow = "import queuety\nqueuety.workflow('orders').then(lambda state: {'a': 1}).dispatch()\n"
    for name in ("flows.py", "lib/flows.py", "lib/deep.py"):
        write(tmp_path, workflow, name)
    write(tmp_path, route)
    assert "orders: completed" in queuety_command("run", "job.py", cwd=tmp_path).stdout
    assert "job.py: completed" in queuety_command("run", "--script", "job.py", cwd=tmp_path).stdout


def test_an_option_for_workflows_is_refused_before_the_script_runs(tmp_path):
    write(tmp_path, "open('ran', 'w')")
    done = queuety_command("run", "job.py", "--signal", "go=1", cwd=tmp_path)
    assert done.returncode == 2
    assert "--signal is for workflows" in done.stderr
    assert not (tmp_path / "ran").exists()
