"""Handlers that are generators. Each chunk shows at once among what the step prints, and so is recorded with it."""

from collections.abc import AsyncGenerator, Callable, Generator, Mapping
from contextlib import aclosing, closing
from inspect import isasyncgen, isgenerator
from typing import Any, Protocol

from queuety import values
from queuety.errors import BadValue
from queuety.runtime.output.capture import Printed
from queuety.runtime.timeouts.time_limit import stop_if_abandoned
from queuety.secrets import Secrecy, environment_secrets, mask_view
from queuety.values import Append

_CHARACTERS_SHOWN = 2000  # Of a chunk that is not text.


class Chunks(Protocol):
    """What a stream's chunks add up to."""

    def add(self, chunk: Any) -> None: ...

    def result(self, returned: Any) -> Any:
        """The whole, given what the generator returned."""


class Listed:
    def __init__(self) -> None:
        self._chunks: list[Any] = []

    def add(self, chunk: Any) -> None:
        self._chunks.append(chunk)

    def result(self, returned: Any) -> Any:
        if returned is not None:
            raise BadValue(
                "The item's result is the list of what its generator yields, so what that returned would be lost. "
                "Yield it instead."
            )
        return self._chunks


class ListedUnder(Listed):
    """The list of the chunks under one key, merged with any mapping that the generator returns."""

    def __init__(self, key: str) -> None:
        super().__init__()
        self._key = key

    def result(self, returned: Any) -> Any:
        if returned is not None and not isinstance(returned, Mapping):
            raise BadValue(
                f"The step's generator returned a value of type {type(returned).__name__}, which would be lost, "
                f'since its chunks go under {self._key!r}. Return {{"name": value}}.'
            )
        return {self._key: self._chunks, **(returned or {})}


class ReturnedOrListed(Listed):
    """For a result that is only shown."""

    def result(self, returned: Any) -> Any:
        return (self._chunks or None) if returned is None else returned


class Merged:
    """Mappings, of which a later one replaces a key or appends to it.

    Text is only shown, so a generator that yields any must return its output.
    """

    def __init__(self) -> None:
        self._output: dict[str, Any] = {}
        self._appends: dict[str, list[Append]] = {}
        self._has_text = False

    def add(self, chunk: Any) -> None:
        if chunk is None:
            return
        if isinstance(chunk, str):
            self._has_text = True
            return
        if not isinstance(chunk, Mapping):
            raise _not_a_mapping(type(chunk))
        for key, value in chunk.items():
            if type(value) is Append:
                self._appends.setdefault(key, []).append(value)
            else:
                self._output[key] = value
                self._appends.pop(key, None)

    def result(self, returned: Any) -> dict[str, Any]:
        self.add(returned)
        if self._has_text and not isinstance(returned, Mapping):
            raise _not_a_mapping(str)
        for key, appends in self._appends.items():
            append = values.combine(appends)
            self._output[key] = append.onto(key, self._output[key]) if key in self._output else append
        return self._output


def _not_a_mapping(kind: type) -> BadValue:
    return BadValue(
        f"The step's generator gave a value of type {kind.__name__}, not a mapping. "
        'Yield {"name": value}, or wrap the function in queuety.step(fn, output="name") for a list of chunks.'
    )


def drain(result: Any, gather: Callable[[], Chunks]) -> Any:
    """What a generator adds up to, or an awaitable of that for an async one. Any other result is left as it is."""
    if isgenerator(result):
        return _drain(result, gather())
    if isasyncgen(result):
        return _drain_async(result, gather())
    return result


def _drain(generator: Generator[Any, Any, Any], chunks: Chunks) -> Any:
    with closing(generator):
        while True:
            try:
                chunk = next(generator)
            except StopIteration as stop:
                returned = stop.value
                break
            stop_if_abandoned()
            _show(chunk)
            chunks.add(chunk)
    return chunks.result(returned)


async def _drain_async(generator: AsyncGenerator[Any, Any], chunks: Chunks) -> Any:
    async with aclosing(generator):
        async for chunk in generator:
            _show(chunk)
            chunks.add(chunk)
    return chunks.result(None)


def _show(chunk: Any) -> None:
    """Text runs on, as a model's reply does. Any other chunk has a line of its own."""
    printed = Printed.current()
    if printed is None or chunk is None:
        return
    printed.count_chunks(1)
    if isinstance(chunk, str):
        printed.show(chunk)
    else:
        printed.show(f"{_preview(chunk)}\n")


def _preview(chunk: Any) -> str:
    """The chunk's inert view, masked before it is cut short."""
    if type(chunk) is dict:
        chunk = {key: list(value.items) if type(value) is Append else value for key, value in chunk.items()}
    try:
        encoded = values.encode(("chunk",), chunk)
    except BadValue:  # The step's output reports this, with the right path, if the chunk is still in it then.
        return f"<{type(chunk).__name__}>"
    if encoded.form is not values.Form.JSON:
        chunk = values.decode(encoded.text, values.Purpose.VIEW, lambda digest: bytes(encoded.chunks[digest]))
    return values.preview(mask_view(chunk, Secrecy.NONE, environment_secrets()), _CHARACTERS_SHOWN)
