"""Parts as bytes: frames in Arrow's IPC format, and arrays as safetensors. Neither can run code."""

from typing import Any

import polars as pl
import safetensors.numpy
import zstandard
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Part = pl.DataFrame | Arrays
_FRAME, _ARRAYS, _COMPRESSED_ARRAYS = b"F", b"A", b"Z"
_LEVEL = 1  # the higher ones save a tenth, in twice the time


def compress(data: bytes) -> bytes:
    return zstandard.compress(data, _LEVEL)


decompress = zstandard.decompress


def encode(part: Part) -> bytes:
    if isinstance(part, pl.DataFrame):
        return _FRAME + part.write_ipc_stream(None, compression="lz4").getvalue()
    return _COMPRESSED_ARRAYS + compress(safetensors.numpy.save(part))


def decode(data: bytes) -> Part:
    if data.startswith(_FRAME):
        return pl.read_ipc_stream(data[1:])
    return safetensors.numpy.load(data[1:] if data.startswith(_ARRAYS) else decompress(data[1:]))
