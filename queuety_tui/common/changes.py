"""Differences in words: counts, and the changed words of a text. Nothing here is printable yet."""

from collections.abc import Iterable, Iterator, Sequence

from queuety import words
from queuety.analysis import Derivation
from queuety.comparing import Count, Piece, text_changes
from queuety.recording import Blobs
from queuety.secrets import MASK
from queuety.values import Label, Name
from queuety_tui.common.conversations import is_conversation, may_be_message

SECRET_CHANGED = "a masked part changed"
_TABLES_NAMED = 3
_LEAST_CONTEXT = 8
_SLACK = 4  # Characters by which some context may run over, to end with a whole word.


def column_name(name: Name) -> str:
    return name.text if isinstance(name, Label) else str(name)


def count_text(count: Count, *, brief: bool = False) -> str:
    """Such as `-4,517 rows`, or in brief `-4,517`. A change is spelled out, since `~4` reads as "about 4"."""
    if count.number is None:
        return count.noun
    amount = f"{count.number:,}" if brief or not count.noun else words.plural(count.number, count.noun)
    if count.mark != "~":
        return count.mark + amount
    return amount if "renamed" in amount else f"{amount} changed"


def counts_text(counts: Iterable[Count]) -> str:
    return "  ".join(map(count_text, counts))


def with_noun(blobs: Blobs, made: Derivation) -> Derivation:
    """Return a table as the screen speaks of it. A conversation has messages, whose fields are no columns."""
    new = made.new
    if not (new.is_list and may_be_message(new.columns) and is_conversation(new.view_in(blobs.view(new.value)))):
        return made
    return made._replace(new=new._replace(noun="message", columns=()))


def table_changes(tables: Iterable[Derivation]) -> list[tuple[str, str]]:
    """Return the first few tables whose shape has changed, each with its change, such as `8 → 6 rows`."""
    return [(made.new.name, made.change) for made in tables if made.change][:_TABLES_NAMED]


def differ_in_words(old: object, new: object) -> bool:
    """Whether both are texts, masked or not, whose difference can be shown. Two masked secrets look the same."""
    return isinstance(old, str) and isinstance(new, str) and old != new


def differ_in_secret(old: object, new: object) -> bool:
    """Of two views that differ, whether they are texts that look the same, because the difference is masked."""
    return isinstance(old, str) and isinstance(new, str) and old == new and MASK in new


def differ_in_masked_part(old: object, new: object) -> bool:
    """Whether two texts differ only behind a mask, while some of the text shows."""
    return differ_in_secret(old, new) and new != MASK


def around_mask(text: str, width: int) -> str:
    """About so many characters of a text, from a little before its first mask."""
    if len(text) <= width:
        return str(text)
    before, _, after = text.partition(MASK)
    room = max(0, width - len(MASK))
    end = _start(before[::-1], room // 3)[::-1]
    start = _start(after, max(0, room - len(end)))
    return f"{'' if end == before else '…'}{end}{MASK}{start}{'' if start == after else '…'}"


def words_in_context(old: str, new: str, width: int) -> list[Piece]:
    """The first changes of a text on one line of about that width, with as much around them as fits."""
    pieces = text_changes(old, new)
    changed = [piece for piece in pieces if piece.mark != " "]
    sides = sum(
        2 if 0 < position < len(pieces) - 1 else 1 for position, piece in enumerate(pieces) if piece.mark == " "
    )
    room = width - sum(len(piece.text) for piece in changed)
    context = max(min(_LEAST_CONTEXT, width // 6), room // max(1, sides) - 1)
    longest = max(8, (width - context) // 2 if len(changed) > 1 else width - context)
    return list(_shortened(pieces[:width], context, longest, is_whole=len(pieces) <= width))


def _shortened(pieces: Sequence[Piece], context: int, longest: int, *, is_whole: bool) -> Iterator[Piece]:
    for position, (mark, text) in enumerate(pieces):
        if mark != " ":
            yield Piece(mark, text if len(text) <= longest else f"{_start(text, longest - 1)}…")
            continue
        start = _start(text, context) if position else ""
        end = "" if is_whole and position == len(pieces) - 1 else _start(text[::-1], context)[::-1]
        yield Piece(mark, text if len(start) + len(end) + 1 >= len(text) else f"{start}…{end}")


def _start(text: str, most: int) -> str:
    """The start of a text, which ends with a whole word if that makes little difference."""
    if len(text) <= most:
        return text
    space = text.rfind(" ", 0, most + _SLACK)
    return text[: space if space > most // 2 else most]
