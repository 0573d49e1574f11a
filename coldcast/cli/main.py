"""The `coldcast` command: its subcommands, and how a fault reaches the user."""

import sys
from io import TextIOWrapper

import typer

from coldcast.cli.backtest import backtest
from coldcast.cli.inspect import inspect
from coldcast.cli.models import models
from coldcast.cli.options import Command, with_settings
from coldcast.cli.replay import replay
from coldcast.cli.serve import Serving, serve
from coldcast.cli.service import Schedule, tuner, worker
from coldcast.cli.simulate import simulate
from coldcast.cli.status import status
from coldcast.cli.study.forecast import forecast
from coldcast.cli.study.imputation import imputation
from coldcast.cli.topics import publish, tail
from coldcast.domain.errors import ColdcastError
from coldcast.domain.settings import Monitoring, Servers, Site, Streaming, Tuning
from coldcast.offline.options import Writing
from coldcast.planning.settings import Buying
from coldcast.reading.options import Reading

# An installation's. The simulator's scenario is not among them, so its `weeks` and `seed` are options alone.
SETTINGS = (Site, Tuning, Buying, Reading, Writing, Servers, Streaming, Monitoring, Schedule, Serving)
COMMANDS: list[Command] = [replay, backtest, simulate, inspect, worker, tuner, publish, tail, status, models, serve]
STUDIES: list[Command] = [forecast, imputation]


def build() -> typer.Typer:
    app = typer.Typer(
        help="Forecasts and orders for cold-chain warehouses. Start with `inspect`, then `replay`.",
        pretty_exceptions_enable=False,
    )
    study = typer.Typer(help="Rerun the papers' comparisons on your own data.")
    for group, commands in ((app, COMMANDS), (study, STUDIES)):
        for command in commands:
            group.command()(with_settings(command, SETTINGS))
    app.add_typer(study, name="study")
    return app


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the console cannot show ends nothing
    try:
        sys.exit(build()(sys.argv[1:] or ["--help"], prog_name="coldcast", standalone_mode=False))
    except typer.TyperException as error:
        print(f"coldcast: {error.format_message()}", file=sys.stderr)
        sys.exit(2)
    except ColdcastError as error:
        sys.exit(f"coldcast: {error}")
    except OSError as error:
        sys.exit(f"coldcast: {error.filename}: {error.strerror}." if error.filename else f"coldcast: {error}.")
