// The exceptions by kind. An all-clear speaks only of the items that could be assessed.

const FIRST_EXCEPTIONS = 10;

const exceptionsOf = (kind) => rowsOf(facts.exceptions).filter((row) => row.kind === kind);
const unassessed = (kind) => rowsOf(facts.unassessed).filter((row) => row.kind === kind);
const unassessedCount = (kind) => sum(unassessed(kind).map((row) => row.count));

function unchecked(kind, lead) {
  const reasons = unassessed(kind).map(({ reason, count }) => make("li", `${counted(count, "item")}: ${reason}`));
  const count = `${lead} ${exact(unassessedCount(kind))} of ${counted(items.length, "item")}`;
  return reasons.length > 0 && make("div.warning.unchecked", make("b", count), make("ul", reasons));
}

function allClear(kind) {
  const assessed = items.length - unassessedCount(kind);
  return (
    assessed > 0 && quiet(assessed < items.length ? `None among the ${counted(assessed, "item")} assessed.` : "None.")
  );
}

function drawAttention() {
  const kindCard = (kind) => {
    const rows = exceptionsOf(kind);
    const item = itemColumn(kind, (row) => items[row.item] ?? { sku: null });
    const columns = [
      {
        ...item,
        show: (name, row) =>
          row.item == null ? (kind === facts.ofWarehouse ? "Whole warehouse" : UNKNOWN) : item.show(name, row),
      },
      textColumn("Warehouse", (row) => row.warehouse || null),
      textColumn("Why", "text"),
    ];
    return card(
      [kind, rows.length > 0 && [" ", make("span.tally", exact(rows.length))]],
      rows.length ? table({ name: kind, rows, columns, firstRows: FIRST_EXCEPTIONS }) : allClear(kind),
      unchecked(kind, "Could not assess"),
    );
  };
  const withAny = new Set(facts.exceptions.kind);
  fill("#attention-view", facts.kinds.toSorted((a, b) => withAny.has(b) - withAny.has(a)).map(kindCard));
}

/** The same in brief, beside the orders. */
function attentionCard() {
  const entry = (kind) => {
    const [count, skipped] = [facts.exceptions.kind.filter((each) => each === kind).length, unassessedCount(kind)];
    const name = count ? keyed(`to ${kind}`, viewLink("attention", kind)) : make("span", kind);
    const tally = count ? make("b", exact(count)) : make("span.quiet", skipped < items.length ? "0" : UNKNOWN);
    return make(
      "li",
      make("div.pair", name, tally),
      skipped > 0 && make("small.flag", `${counted(skipped, "item")} not assessed`),
    );
  };
  return card("Needs attention", make("ul.listing", facts.kinds.map(entry)));
}
