"""`coldcast simulate`."""

import shlex

from coldcast.cli.inputs import Out
from coldcast.simulator.settings import NANNING, Scenario


def simulate(out: Out, scenario: Scenario) -> None:
    """Write a simulated cold chain: orders, balances, receipts, purchases, promotions, products and more."""
    from coldcast.domain.events import Kind
    from coldcast.simulator.scenario import simulate as play

    simulated = play(scenario)
    simulated.write(out)
    print(f"Wrote simulated data for Nanning, {scenario.first_day} to {scenario.last_sunday}, to {out}:")
    inputs = [str(out / f"{Kind.ORDERS}.csv")]
    for kind, table in reversed(simulated.tables.items()):
        print(f"  {kind + '.csv':<15}{len(table):>11,} rows")
        if kind != Kind.ORDERS:
            inputs += [f"--{kind}", str(out / f"{kind}.csv")]
    site = ["--country", str(NANNING.country), "--time-zone", NANNING.time_zone]
    print("Forecast from the simulated data with:")
    print(" ", shlex.join(["coldcast", "replay", *inputs, *site, "--out", str(out / "results")]))
