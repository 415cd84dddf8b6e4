"""Numbers, sizes and lists as messages spell them."""

from collections.abc import Collection
from itertools import islice


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def size(count: int) -> str:
    """Bytes in decimal units: `41 B`, `6.1 kB`, `22 kB`."""
    if count < 1000:
        return f"{count} B"
    scaled = float(count)
    for unit in ("kB", "MB", "GB"):  # noqa: B007
        scaled /= 1000
        if scaled < 999.5:
            break
    return f"{scaled:.1f} {unit}" if scaled < 9.95 else f"{scaled:.0f} {unit}"


def duration(seconds: float) -> str:
    if seconds < 0.001:
        return "<1 ms"
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f}".removesuffix(".0") + " s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    units = [(days, "d"), (hours, "h"), (minutes, "min"), (rest, "s")]
    return " ".join([f"{count} {unit}" for count, unit in units if count][:2])


def listing(items: Collection[str], most: int = 8, joiner: str = "and") -> str:
    """`a, b and c`, or the first few and how many more."""
    shown = list(islice(items, most))
    if len(items) > most:
        shown.append(f"{len(items) - most:,} more")
    start = ", ".join(shown[:-1])
    last = shown[-1] if shown else ""
    return f"{start} {joiner} {last}" if start and last else start or last


def storable(text: str) -> str:
    """The text with lone surrogates spelled out, since UTF-8 cannot hold them."""
    return text.encode("utf-8", "backslashreplace").decode()
