"""Frames as bytes, in Arrow's IPC format, for the shard log and for checkpoints."""

import polars as pl


def to_bytes(frame: pl.DataFrame) -> bytes:
    return frame.write_ipc_stream(None, compression="lz4").getvalue()


def from_bytes(data: bytes) -> pl.DataFrame:
    return pl.read_ipc_stream(data)
