"""Runs the sections, and prints what they measure as Markdown."""

import argparse
import os
import pkgutil
import platform
import re
import sqlite3
import sys
import time
from importlib import metadata
from pathlib import Path

from benchmarks.isolated import ROOT

SECTIONS = {
    "peers": "Against the peers",
    "tables": "Tables and memory",
    "memory": "Memory and disk beside plain pandas",
    "scaling": "From 10,000 steps to 100,000",
    "debugger": "The debugger",
    "viewer": "A table of 1,000,000 rows",
    "reloading": "Fixing a step",
    "scripts": "Scripts beside plain Python",
    "exports": "Opening a 100 MB Queuety export",
}
_MACHINE = "Measured on "
_PAGE = ROOT / "docs/performance.md"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--write", action="store_true", help="renew the rows of theirs that are in docs/performance.md")
    options = parser.parse_args()
    if unknown := set(options.sections) - SECTIONS.keys():
        parser.error(f"there is no section named {unknown.pop()!r}. The sections are {', '.join(SECTIONS)}.")
    _show("The machine", _machine(), write=options.write)
    for name in options.sections or SECTIONS:
        started = time.monotonic()
        _show(SECTIONS[name], pkgutil.resolve_name(f"benchmarks.{name}:report")(), write=options.write)
        print(f"({name} took {time.monotonic() - started:.0f} s)\n", file=sys.stderr)


def _show(title: str, figures: str, *, write: bool) -> None:
    print(f"### {title}\n\n{figures}\n", flush=True)
    if write:  # The page has only some of the rows, and each is known by its first cell.
        rows = {row.split("|")[1]: row for row in reversed(figures.splitlines()) if row.count("|") == 5}
        lines = _PAGE.read_text(encoding="utf-8").splitlines()
        lines = [rows.get(line.split("|")[1], line) if line.count("|") == 5 else line for line in lines]
        lines = [figures if line.startswith(_MACHINE) and figures.startswith(_MACHINE) else line for line in lines]
        _PAGE.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _machine() -> str:
    described = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    processor = next(iter(re.findall(r"model name\s*: (.*)", described)), platform.machine())
    packages = ", ".join(f"{name} {metadata.version(name)}" for name in ("textual", "orjson", "zstandard"))
    return (
        f"{_MACHINE}{platform.system()}, {os.cpu_count()} cores ({processor}), at a load of {os.getloadavg()[0]:.1f}. "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {packages}."
    )


main()
