"""The `coldcast` command: its subcommands, and how a fault reaches the user."""

import sys

import typer

from coldcast.cli.backtest import backtest
from coldcast.cli.inspect import inspect
from coldcast.cli.options import Command, with_settings
from coldcast.cli.replay import replay
from coldcast.cli.simulate import simulate
from coldcast.cli.study_forecast import forecast
from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Site, Tuning
from coldcast.offline.options import Writing
from coldcast.reading.options import Reading
from coldcast.simulator.settings import Scenario

SETTINGS = (Site, Tuning, Reading, Writing, Scenario)
COMMANDS: list[Command] = [replay, backtest, simulate, inspect]
STUDIES: list[Command] = [forecast]


def build() -> typer.Typer:
    app = typer.Typer(help="Forecasts for cold-chain warehouses.", no_args_is_help=True, pretty_exceptions_enable=False)
    study = typer.Typer(help="Rerun the papers' comparisons on your own data.", no_args_is_help=True)
    for group, commands in ((app, COMMANDS), (study, STUDIES)):
        for command in commands:
            group.command()(with_settings(command, SETTINGS))
    app.add_typer(study, name="study")
    return app


def main() -> None:
    try:
        build()(prog_name="coldcast")
    except ColdcastError as error:
        sys.exit(f"coldcast: {error}")
    except OSError as error:
        sys.exit(f"coldcast: {error.filename}: {error.strerror}." if error.filename else f"coldcast: {error}.")
