// The desk: what to order now, from whom, and what would have to be looked at first.

const CSV_COLUMNS = ["supplier", "warehouse", "sku", "name", "arrives", "quantity", "cases", "value", "unit"];
const FIRST_SUPPLIERS = 12;

const ORDERS = {
  name: "Orders",
  sortedBy: "Supplier",
  columns: [
    textColumn("Supplier", "supplier"),
    textColumn("Warehouse", "warehouse"),
    itemColumn("orders", (row) => row.item),
    dateColumn("Arrives", "arrives"),
    numberColumn("Quantity", "quantity", (quantity, row) => make("b", inUnits(row, quantity, exact))),
    numberColumn("Cases", "cases", exact),
    numberColumn("Value", "value", money),
  ],
};

function orderLines() {
  return (facts.orderLines ??= rowsOf(facts.buying).map((row) => {
    const item = items[row.item];
    return Object.assign(row, { item, warehouse: item.warehouse, sku: item.sku, name: item.name, unit: item.unit });
  }));
}

function chosenOrders() {
  const [typed, supplier, warehouse] = ["#filter", "#supplier", "#warehouse"].map((id) => find(id).value);
  const matches = matching(typed);
  const wanted = (row) => (!supplier || row.supplier === supplier) && (!warehouse || row.warehouse === warehouse);
  return { ...ORDERS, rows: orderLines().filter((row) => wanted(row) && matches(row.item)) };
}

/** The sum of the values, and a word on those that it leaves out. */
function worth(rows) {
  const values = rows.map((row) => row.value).filter((value) => value != null);
  const missing = rows.length - values.length;
  return [
    money(values.length || !missing ? sum(values) : null),
    missing > 0 && `no cost for ${counted(missing, "line")}`,
  ];
}

function summary(lines, suppliers, unplanned) {
  const [[value, leftOut], moves, known] = [worth(lines), facts.transfers.item.length, unplanned < items.length];
  const orders = `in ${counted(suppliers.length, "order")}${moves ? `, and ${counted(moves, "transfer")} below` : ""}`;
  const partial = facts.kinds.some(unassessedCount) && "; not all could be assessed";
  return figures(
    figure("To order now", known ? counted(lines.length, "line") : UNKNOWN, known && orders, "div.figure.main"),
    figure("Value", known ? value : UNKNOWN, known && (leftOut || "at cost")),
    figure(
      "Needs attention",
      exact(facts.exceptions.kind.length),
      make("span", viewLink("attention", "See the list"), partial),
    ),
    unplanned
      ? figure("No quantity for", counted(unplanned, "item"), "reasons are below", "div.figure.doubtful")
      : figure(
          "Worked out for",
          `all ${counted(items.length, "item")}`,
          `${exact(items.length - lines.length)} with nothing to order`,
        ),
  );
}

function drawOrders() {
  const [suppliers, unplanned] = [rowsOf(facts.suppliers), unassessedCount("buy")];
  fill("#orders-view .summary", summary(orderLines(), suppliers, unplanned));
  offer("#supplier", "All suppliers", facts.buying.supplier);
  offer("#warehouse", "All warehouses", facts.warehouses.warehouse);
  find("#workbook").hidden = Boolean(facts.scores); // a backtest writes none
  drawOrderLines();
  fill(
    "#orders-view .further",
    unplanned > 0 && card("Not on the list", unchecked("buy", "No quantity for")),
    transfersCard(),
  );
  fill("#orders-view .aside", attentionCard(), suppliers.length > 0 && suppliersCard(suppliers));
}

function drawOrderLines() {
  const [chosen, all] = [chosenOrders(), facts.buying.item.length];
  const { length } = chosen.rows;
  const none = all
    ? "No order matches."
    : anyKnown(facts.items.buy)
      ? `Nothing to order now${unassessed("buy").length ? ", of the items that have a quantity" : ""}.`
      : "No quantity could be worked out.";
  fill(".lines", length ? table(chosen) : quiet(none));
  const [value, leftOut] = worth(chosen.rows);
  const count = `${length < all ? `${exact(length)} of ` : ""}${counted(all, "line")}`;
  say("#orders-view .count", length ? joined(count, value !== UNKNOWN && `value ${value}`, leftOut) : "");
  find("#save").disabled = !length;
}

function suppliersCard(suppliers) {
  const shortFirst = suppliers.toSorted((a, b) => (b.gap > 0) - (a.gap > 0));
  const chosen = arrangement({ name: "Suppliers", firstRows: FIRST_SUPPLIERS });
  const entry = ({ supplier, warehouse, arrives, value, gap }) =>
    make(
      "li",
      make("div.pair", supplier == null ? make("span", "No supplier") : isolated(supplier), make("span", money(value))),
      make("small", "to ", isolated(warehouse), ` on ${nearDateText(arrives)}`),
      gap > 0 && make("small.flag", `${money(gap)} below the minimum`),
    );
  const showMore = () => {
    chosen.shown += MORE_ROWS;
    keepingFocus(drawOrders);
    byKey("suppliers").focus({ preventScroll: true });
  };
  const list = keyed(
    "suppliers",
    withAttributes(make("ul.listing", shortFirst.slice(0, chosen.shown).map(entry)), { tabindex: -1 }),
  );
  const left = suppliers.length - chosen.shown;
  return card(
    "By supplier",
    list,
    left > 0 && button("more suppliers", `Show more (${exact(left)} left)`, showMore, "button.more"),
  );
}

function transfersCard() {
  const rows = rowsOf(facts.transfers);
  const units = (value, row) => inUnits(items[row.item], value);
  const columns = [
    itemColumn("transfers", (row) => items[row.item]),
    textColumn("From", "from"),
    textColumn("To", "to"),
    dateColumn("Arrives", "arrives"),
    numberColumn("Quantity", "quantity", (value, row) => make("b", inUnits(items[row.item], value, exact))),
    numberColumn("Waste saved", "waste_saved", units),
  ];
  const about = quiet("Stock that would spoil where it is, and will sell where it goes. The orders allow for it.");
  return rows.length > 0 && card("Transfers", about, table({ name: "Transfers", rows, columns }));
}

function wireOrders() {
  for (const id of ["#filter", "#supplier", "#warehouse"]) find(id).oninput = drawOrderLines;
  find("#save").onclick = () => saveCsv(`orders-${facts.today}.csv`, CSV_COLUMNS, sortedRows(chosenOrders()));
}
