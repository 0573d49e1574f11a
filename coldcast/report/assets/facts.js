// The page's data, read from this document or, on a served page, from a newer edition of it.

let edition, facts, items;
// The items' numbers follow this script, so that the orders are drawn while most of the file is unread.
const allRead = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));

const fold = (text) => text.normalize("NFKC").toLowerCase();
const nameOf = (item) => item.name ?? item.sku;
const itemAt = (warehouse, sku) => items.find((item) => item.sku === sku && item.warehouse === warehouse);

function rowsOf(columns) {
  const names = Object.keys(columns ?? {});
  return (columns?.[names[0]] ?? []).map((_, at) => {
    const row = {};
    for (const name of names) row[name] = columns[name][at];
    return row;
  });
}

function readEdition(source) {
  edition = source;
  facts = JSON.parse(source.getElementById("facts").textContent);
  // An item looks its fields up in the columns, which is quicker than copying them all out.
  const fields = {};
  for (const [name, column] of Object.entries(facts.items)) {
    Object.defineProperty(fields, name, {
      get() {
        return column[this.number];
      },
    });
  }
  items = facts.items.sku.map((_, number) => Object.assign(Object.create(fields), { number }));
}

/** A test of whether an item has all the typed words. One with no quantity is also found by the reason. */
function matching(typed) {
  const words = fold(typed).split(/\s+/).filter(Boolean);
  const textOf = (item) =>
    (item.words ??= fold(
      joined(item.name, item.sku, item.warehouse, item.supplier, item.category, item.buy == null && item.note),
    ));
  return (item) => words.every((word) => textOf(item).includes(word));
}

/** The runs of numbers behind an item's charts, as details.py packed them. */
async function unpack(item) {
  const [source, { layout, blocks }] = [edition, facts];
  const block = blocks.findLast(({ first }) => first <= item.number);
  await allRead;
  const text = atob(source.getElementById(`block-${block.first}`).textContent);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const values = new Float32Array(await new Response(stream).arrayBuffer());
  const detail = { closed: block.closed };
  let at = (item.number - block.first) * sum(Object.values(layout));
  for (const [name, length] of Object.entries(layout)) {
    detail[name] = Array.from(values.subarray(at, (at += length)), (value) => (Number.isNaN(value) ? null : value));
  }
  return detail;
}
