"""The commands for going live, correcting data and upgrading run as they are written."""

import polars as pl

from tests.live.harness import Process, until
from tests.test_guides import ROOT, commands, with_coldcast

SECTIONS = ("Try it", "Correct data", "Upgrade")
# The tests' own servers are up already, and their coldcast is installed.
AROUND = """scripts/services() { :; }; pip() { :; }; trap 'kill $(jobs -p)' EXIT"""


def test_the_guides_can_be_followed(live):
    sections = (ROOT / "docs/running-live.md").read_text("utf-8").split("\n## ")
    script = [AROUND, *(commands(each) for each in sections if each.startswith(SECTIONS)), "touch done; wait"]
    shell = Process(
        ["bash", "-ec", "\n".join(script)], with_coldcast(live.environment), live.folder / "log", live.folder
    )
    live.processes.append(shell)
    try:
        until(lambda: shell.poll() is not None or (live.folder / "done").exists())
        live.settle()
    finally:
        shell.terminate()
        shell.wait()
    corrected = pl.read_csv(live.folder / "out/corrected.csv").remove(pl.col("status").eq("cancelled").any().over("id"))
    last_week = live.table("weeks").filter(pl.col("week") == pl.date(2026, 4, 20))
    assert abs(last_week["sold"].sum() - last_week["returned"].sum() - corrected["quantity"].sum()) < 0.01
    assert live.table("outlook")["buy"].count() == 20
