"""What coldcast 0.1.0 stored, as its own bytes, and the rows that it gave. The data is made up: see write_0_1_0.py."""

import lzma
from pathlib import Path

import msgspec
import polars as pl

FOLDER = Path(__file__).parent / "0.1.0"


def stored(name):
    """One of these:

    checkpoint  the fields of the Redis hash `coldcast:shard:0`, saved on a Wednesday at 14:00
    log         the records that led to it, as a list for each step of the shard
    later       three steps after it: every old line again; six hours, with late readings; on into the next week
    marks       the fields of the hash `coldcast:marks`
    models      the fields of the hash `coldcast:models`: `lineup`, and a tuned model under its name
    order-days  the members of the sorted set `coldcast:order-days`
    settings    the first record of the topic `coldcast.settings`
    messages    a key and a value for each output topic
    """
    return msgspec.msgpack.decode(lzma.decompress((FOLDER / f"{name}.msgpack.xz").read_bytes()))


def expected(steps, table):
    """The last row that 0.1.0 gave for each key during the steps of `log` or of `later`."""
    return pl.read_parquet(FOLDER / f"{steps}-{table}.parquet")
