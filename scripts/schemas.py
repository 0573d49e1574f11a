"""Writes docs/schemas: a JSON Schema for each message, from the types that the code uses."""

import json
from pathlib import Path

import msgspec

from coldcast.domain.events import Kind
from coldcast.reading.canonical import message_type
from coldcast.transport.messages import OUTPUTS

FOLDER = Path(__file__).parent.parent / "docs/schemas"


def schemas() -> dict[str, str]:
    types = {f"wms.{kind}": message_type(kind) for kind in Kind}
    types |= {f"coldcast.{name}": message for name, (message, _) in OUTPUTS.items()}
    texts = {}
    for topic, message in types.items():
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(message)}
        for definition in schema["$defs"].values():
            definition.pop("additionalProperties", None)  # other fields only cost the quick way of reading
        texts[f"{topic}.json"] = json.dumps(schema, indent=1) + "\n"
    return texts


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, text in schemas().items():
        (FOLDER / name).write_text(text)
