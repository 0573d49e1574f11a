"""Events as the JSON that needs no settings to be read back."""

import polars as pl

from coldcast.domain.events import KEPT_AS
from coldcast.domain.inputs import INPUTS, Kind, Type
from coldcast.domain.settings import Site


def encode(kind: Kind, events: pl.DataFrame, site: Site) -> pl.Series:
    """One JSON object per row, which decodes to the same event."""
    columns = {}
    for name, field in INPUTS[kind].public.items():
        status = KEPT_AS.get(field.type)
        columns[name] = pl.when(status).then(pl.lit(status)) if status else pl.col(name)
        if field.type is Type.TIME:
            local = pl.col(name).dt.convert_time_zone(site.time_zone)
            columns[name] = local.dt.to_string("%Y-%m-%dT%H:%M:%S%.f%:z")
            if "timed" in events:
                columns[name] = pl.when("timed").then(columns[name]).otherwise(local.dt.to_string("%Y-%m-%d"))
    used = [each for each in events.select(**columns) if each.name in INPUTS[kind].required or each.count()]
    return pl.DataFrame(used).to_struct("json").struct.json_encode()
