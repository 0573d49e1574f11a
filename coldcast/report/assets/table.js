// Tables that sort by any column and grow on request. What the reader chose outlives a redraw.

const FIRST_ROWS = 50;
const MORE_ROWS = 200;
const arrangements = new Map();

// A column's `value` is what it sorts by, and its `show` is given that value and the row.
const picker = (value) => (typeof value === "string" ? (row) => row[value] : value);
const isolated = (text) => (text == null ? UNKNOWN : make("bdi", text));
const textColumn = (title, value, show = isolated) => ({ title, value: picker(value), show, kind: "text" });
const dateColumn = (title, value, show = nearDateText) => ({ title, value: picker(value), show, kind: "date" });
const numberColumn = (title, value, show = amount) => ({ title, value: picker(value), show, kind: "number" });

function itemColumn(list, itemOf) {
  const show = (name, row) => {
    const item = itemOf(row);
    return [itemLink(list, item, isolated(name)), name !== item.sku && make("small", isolated(item.sku))];
  };
  return { ...textColumn("Item", (row) => nameOf(itemOf(row)), show), kind: "name" };
}

function arrangement({ name, sortedBy, firstRows = FIRST_ROWS }) {
  if (!arrangements.has(name)) arrangements.set(name, { by: sortedBy, direction: 1, shown: firstRows });
  return arrangements.get(name);
}

/** What is unknown comes last either way. */
function sortedRows(spec) {
  const { by, direction } = arrangement(spec);
  const column = spec.columns.find(({ title }) => title === by);
  if (!column) return spec.rows;
  const compare = column.kind === "number" ? (a, b) => a - b : byText;
  return spec.rows
    .map((row) => [column.value(row), row])
    .sort(([a], [b]) => (a == null || b == null ? (a == null) - (b == null) : direction * compare(a, b)))
    .map(([, row]) => row);
}

/** `spec` has a `name` that no other table has, `rows` and `columns`. On a phone, each row is a block. */
function table(spec) {
  const { name, rows, columns } = spec;
  const chosen = arrangement(spec);
  const rearrange = (change) => {
    Object.assign(chosen, change);
    keepingFocus(() => whole.replaceWith(table(spec)));
  };
  const heading = ({ title, kind }) => {
    const direction = chosen.by === title ? -chosen.direction : kind === "number" ? -1 : 1;
    const sorter = button(`${name} by ${title}`, title, () => rearrange({ by: title, direction }));
    const cell = withAttributes(make(`th.${kind}`, sorter), { scope: "col" });
    if (chosen.by === title) cell.ariaSort = chosen.direction > 0 ? "ascending" : "descending";
    return cell;
  };
  const cell = (row, { title, kind, value, show }) =>
    withAttributes(make(`td.${kind}`, show(value(row), row)), { "data-title": title });
  const line = (row, at) => {
    const cells = columns.map((column) => cell(row, column));
    return keyed(`${name} row ${at}`, withAttributes(make("tr", cells), { tabindex: -1 }));
  };
  const showMore = () => {
    const next = chosen.shown;
    rearrange({ shown: next + MORE_ROWS });
    byKey(`${name} row ${next}`).focus();
  };
  const body = make("tbody", sortedRows(spec).slice(0, chosen.shown).map(line));
  const grid = withAttributes(make("table", make("thead", make("tr", columns.map(heading))), body), {
    "aria-label": name,
  });
  const left = rows.length - chosen.shown;
  const whole = make(
    "div.table",
    keyed(name, make("div.scroll", grid)),
    left > 0 && button(`${name} more`, `Show more (${exact(left)} left)`, showMore, "button.more"),
  );
  return whole;
}
