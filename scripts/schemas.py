"""Writes what is derived from the specs and kept as text: docs/schemas, the docs' tables and the API's arguments."""

import json
from collections.abc import Iterator
from pathlib import Path

import msgspec

from coldcast.domain.inputs import INPUTS, Field, Kind
from coldcast.domain.outputs import OUTPUTS
from coldcast.reading.formats.json_rows import message_type

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / "docs/schemas"


def schemas() -> dict[str, str]:
    types = {f"wms.{kind}": message_type(kind) for kind in Kind}
    types |= {f"coldcast.{name}": output.message for name, output in OUTPUTS.items()}
    texts = {}
    for topic, message in types.items():
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(message)}
        for definition in schema["$defs"].values():
            definition.pop("additionalProperties", None)  # other fields only cost the quick way of reading
        texts[f"{topic}.json"] = json.dumps(schema, indent=1) + "\n"
    return texts


def input_files() -> Iterator[str]:
    def described(field: Field) -> str:
        return f"`{field.name}`" + (f" ({field.meaning})" if field.meaning else "")

    yield "| Input | Needed | Optional |"
    yield "|---|---|---|"
    for kind, spec in INPUTS.items():
        needed = ", ".join(described(field) for field in spec.public.values() if field.required)
        optional = ", ".join(described(field) for field in spec.public.values() if not field.required)
        yield f"| {kind if kind is Kind.ORDERS else f'`--{kind}`'} | {needed} | {optional} |"


def input_topics() -> Iterator[str]:
    yield "| Topic | Fields (`?` optional) |"
    yield "|---|---|"
    for kind, spec in INPUTS.items():
        note = f" (compacted: key it by {' and '.join(spec.key)})" if spec.compacted else ""
        fields = ", ".join(name if field.required else f"{name}?" for name, field in spec.public.items())
        yield f"| `wms.{kind}`{note} | `{fields}` |"


def api_arguments() -> Iterator[str]:
    yield "class OtherTables(TypedDict, total=False):"
    yield from (f"    {kind}: Table" for kind in INPUTS if kind is not Kind.ORDERS)


# Each block replaces the lines of its file from its own first line to the next blank one.
BLOCKS = {
    "docs/your-data.md": [input_files],
    "docs/topics.md": [input_topics],
    "coldcast/api/history.py": [api_arguments],
}


def written() -> dict[Path, str]:
    """Each file as it should be."""
    texts = {FOLDER / name: text for name, text in schemas().items()}
    for name, blocks in BLOCKS.items():
        text = (ROOT / name).read_text("utf-8")
        for lines in (list(block()) for block in blocks):
            start = text.index(lines[0])
            text = text[:start] + "\n".join(lines) + text[text.index("\n\n", start) :]
        texts[ROOT / name] = text
    return texts


if __name__ == "__main__":
    for path, text in written().items():
        path.write_text(text, "utf-8")
