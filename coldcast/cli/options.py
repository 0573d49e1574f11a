"""Gives commands their settings: an option outranks a COLDCAST_* variable, which outranks the --config file."""

import inspect
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass
from functools import wraps
from math import isnan
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from coldcast.domain.errors import ColdcastError

Command = Callable[..., None]


def with_settings(command: Command, groups: tuple[type, ...]) -> Command:
    """Replace each parameter that is a dataclass by an option per field. Only `groups` have variables and keys."""
    parameters = inspect.signature(command).parameters.values()
    grouped: dict[str, Any] = {each.name: each.annotation for each in parameters if is_dataclass(each.annotation)}
    if not grouped:
        return command

    @wraps(command)
    def run(config: Path | None = None, **given: Any) -> None:
        for name, group in grouped.items():
            values = {each.name: given.pop(each.name) for each in fields(group)}
            given[name] = group(
                **{k: tuple(v) if isinstance(v, list) else v for k, v in values.items() if v is not None}
            )
        command(**given)

    def load(context: typer.Context, path: Path | None) -> Path | None:
        if path:
            context.default_map = _read_config(path, groups)
        return path

    config = typer.Option(envvar="COLDCAST_CONFIG", help="A TOML file of settings.", callback=load, is_eager=True)
    options = [
        *(each for each in parameters if each.name not in grouped),
        *([_keyword("config", Annotated[Path | None, config], None)] if set(groups) & set(grouped.values()) else []),
        *(option for group in grouped.values() for option in _options(group, variables=group in groups)),
    ]
    run.__signature__ = inspect.Signature([each.replace(kind=each.KEYWORD_ONLY) for each in options])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in options}
    return run


def _options(group: Any, *, variables: bool) -> Iterator[inspect.Parameter]:
    for each in fields(group):
        if not each.metadata:  # not a setting: its annotation says what it is
            yield _keyword(each.name, each.type, each.default)
            continue
        variable = f"COLDCAST_{each.name.upper()}" if variables else None
        name = f"--{each.name.replace('_', '-')}"
        option = typer.Option(name, envvar=variable, rich_help_panel=group.__name__, callback=_number, **each.metadata)
        repeated = get_origin(each.type) is tuple
        kind = list[get_args(each.type)[0]] | None if repeated else each.type  # type: ignore[misc]
        yield _keyword(each.name, Annotated[kind, option], None if repeated else each.default)


def _number(value: Any) -> Any:
    """NaN is below no minimum and above no maximum."""
    if isinstance(value, float) and isnan(value):
        raise typer.BadParameter("nan is not a number.")
    return value


def _keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _read_config(path: Path, groups: tuple[type, ...]) -> dict[str, Any]:
    try:
        values = {key.replace("-", "_"): value for key, value in tomllib.loads(path.read_text("utf-8-sig")).items()}
    except ValueError as error:
        raise ColdcastError(f"{path} is not valid TOML: {error}.") from None
    repeated = {each.name: get_origin(each.type) is tuple for group in groups for each in fields(group)}
    if unknown := sorted(values.keys() - repeated.keys()):
        raise ColdcastError(f"{path} names settings that do not exist: {', '.join(unknown)}.")
    return {key: [value] if repeated[key] and not isinstance(value, list) else value for key, value in values.items()}
