"""Parts as bytes: frames in Arrow's IPC format, and arrays as safetensors. Neither can run code."""

from typing import Any

import polars as pl
import safetensors.numpy
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Part = pl.DataFrame | Arrays
_FRAME, _ARRAYS = b"F", b"A"


def frame_bytes(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc_stream(None, compression="lz4").getvalue()


def encode(part: Part) -> bytes:
    return _FRAME + frame_bytes(part) if isinstance(part, pl.DataFrame) else _ARRAYS + safetensors.numpy.save(part)


def decode(data: bytes) -> Part:
    return pl.read_ipc_stream(data[1:]) if data.startswith(_FRAME) else safetensors.numpy.load(data[1:])
