"""A text compressed against an earlier one, its base.

zstd's time goes on indexing the base. So where two long texts begin or end alike, as the versions of a growing
list do, those parts are only counted, and the rest is compressed against what lies between them.
"""

import struct

import xxhash
import zstandard

_MIDDLE_ONLY = b"\0"  # No zstd frame begins with this.
_HEADER = struct.Struct("<cIIQ")  # That mark, the lengths of the shared start and end, and the whole text's xxh3.
_CONTEXT_BYTES = 32_768  # So much of the shared start stays in the dictionary, since the middle often resembles it.


def compress(text: bytes, base: bytes) -> bytes:
    start, end = shared_ends(text, base) if len(base) > _CONTEXT_BYTES else (0, 0)
    if start + end <= _CONTEXT_BYTES:
        return _compress(text, base)
    header = _HEADER.pack(_MIDDLE_ONLY, start, end, xxhash.xxh3_64_intdigest(text))
    return header + _compress(text[start : len(text) - end], _middle(base, start, end))


def decompress(data: bytes, base: bytes) -> bytes:
    """The text that `compress` was given. With no base, `data` is a plain zstd frame. Damage raises `ValueError`."""
    try:
        if not data.startswith(_MIDDLE_ONLY):
            return _decompress(data, base)
        _, start, end, digest = _HEADER.unpack_from(data)
        middle = _decompress(data[_HEADER.size :], _middle(base, start, end))
    except (zstandard.ZstdError, struct.error) as error:
        raise ValueError(str(error)) from None
    if start + end > len(base):
        raise ValueError("The delta shares more than its base has.")
    whole = memoryview(base)
    text = b"".join([whole[:start], middle, whole[len(base) - end :]])
    if xxhash.xxh3_64_intdigest(text) != digest:
        raise ValueError("The text fails its checksum.")
    return text


def _middle(base: bytes, start: int, end: int) -> bytes:
    return base[max(0, start - _CONTEXT_BYTES) : len(base) - end]


def shared_ends(text: bytes, base: bytes) -> tuple[int, int]:
    """How many bytes the two have in common at their start, and how many more at their end."""
    shortest = min(len(text), len(base))
    whole = memoryview(base)
    strides = [2**power for power in reversed(range(shortest.bit_length()))]
    start = 0
    for stride in strides:
        if start + stride <= shortest and text.startswith(whole[start : start + stride], start):
            start += stride
    end = 0
    for stride in strides:
        stop = len(base) - end
        if start + end + stride <= shortest and text.endswith(whole[stop - stride : stop], 0, len(text) - end):
            end += stride
    return start, end


def _compress(text: bytes, base: bytes) -> bytes:
    # Beyond 16 MiB, the fast strategies stop looking at the base.
    strategy = zstandard.STRATEGY_GREEDY if len(base) > 2**24 - 2**20 else zstandard.STRATEGY_FAST
    parameters = zstandard.ZstdCompressionParameters.from_level(
        1,
        window_log=min(30, max(10, (len(base) + len(text)).bit_length())),
        # Level 1's own table forgets the start of a base over about 100 kB: 40 kB a delta, not 270 B.
        hash_log=min(22, max(10, len(base).bit_length() - 3)),
        strategy=strategy,
        write_checksum=1,
    )
    return zstandard.ZstdCompressor(dict_data=_dictionary(base), compression_params=parameters).compress(text)


def _decompress(data: bytes, base: bytes) -> bytes:
    return zstandard.ZstdDecompressor(_dictionary(base)).decompress(data)


def _dictionary(text: bytes) -> zstandard.ZstdCompressionDict | None:
    return zstandard.ZstdCompressionDict(text, dict_type=zstandard.DICT_TYPE_RAWCONTENT) if text else None
