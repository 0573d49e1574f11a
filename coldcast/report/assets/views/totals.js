// Coming demand added up by warehouse and category, in quantity and in money.

const TOTALS_NOTE =
  "Quantities add up each item’s own unit. Value is the mean at selling prices, and unknown if an item has no price.";
const TOTALS = [
  numberColumn("Expected (mean)", "mean", (mean) => make("b", amount(mean))),
  numberColumn("Median", "q50"),
  numberColumn("80% range", "q90", (high, row) => between(row.q10, high)),
  numberColumn("Value", "value", money),
];

function drawTotals() {
  const all = rowsOf(facts.totals);
  offer("#total-warehouse", "All warehouses", facts.totals.warehouse);
  offer("#total-category", "All categories", facts.totals.category);
  const [warehouse, category] = ["#total-warehouse", "#total-category"].map((id) => find(id).value || null);
  const weeks = all.filter((row) => row.warehouse === warehouse && row.category === category);
  const columns = [{ ...dateColumn("Week of", "week", dateText), kind: "name" }, ...TOTALS];
  fill(
    ".weeks",
    weeks.length
      ? [totalsChart(weeks), table({ name: "Totals by week", rows: weeks, columns }), quiet(TOTALS_NOTE)]
      : quiet("There is no forecast to add up."),
  );
  const first = all.filter((row) => row.week === weeks[0]?.week);
  const breakdown = (title, name, rows) => {
    const named = rows.filter((row) => row[name] != null);
    const columns = [{ ...textColumn(title, name), kind: "name" }, ...TOTALS];
    return (
      named.length > 1 &&
      card(`By ${name}, week of ${dayText(named[0].week)}`, table({ name: `By ${name}`, rows: named, columns }))
    );
  };
  fill(
    "#totals-view .further",
    breakdown(
      "Category",
      "category",
      first.filter((row) => row.warehouse === warehouse),
    ),
    breakdown(
      "Warehouse",
      "warehouse",
      first.filter((row) => row.category === category),
    ),
  );
}

function totalsChart(weeks) {
  const [x, teal] = [weeks.map((row) => seconds(row.week)), colour("teal")];
  const [mean, low, high] = ["mean", "q10", "q90"].map((name) => weeks.map((row) => row[name]));
  return chart({
    title: "Demand by week",
    x,
    pad: WEEK / 2,
    xText: dayText,
    xAxis: onPoints(x),
    lines: [edge(high), edge(low), line(mean, teal, 2.5), dots(mean, teal, 7)],
    bands: [[0, 1, `${teal}2a`]],
    key: [
      ["Expected (mean)", teal, "line"],
      ["80% range", `${teal}44`],
    ],
    tip: (at) => [
      `Week of ${dateText(x[at])}`,
      told("Expected (mean)", mean[at]),
      spanTold("80% range", low[at], high[at]),
    ],
  });
}

function wireTotals() {
  for (const id of ["#total-warehouse", "#total-category"]) find(id).oninput = drawTotals;
}
