// One item: why it is listed, its figures, and how its quantity adds up.

async function prepareItems() {
  if (!addressed().item && !NARROW.matches && found().length)
    history.replaceState(null, "", address("items", found()[0]));
  const wanted = addressed().item;
  const item = wanted && itemAt(wanted.warehouse, wanted.sku);
  const detail = item && (await unpack(item));
  return () => {
    drawFinder();
    fill(".item", item ? itemView(item, detail) : wanted ? missingItem(wanted) : quiet("Choose an item."));
  };
}

const itemHeading = (text) => keyed("item", withAttributes(make("h2", text), { tabindex: -1 }));

function missingItem({ warehouse, sku }) {
  const which = ["This plan has no SKU “", isolated(sku), "” at “", isolated(warehouse), "”. Search for it by name."];
  return [itemHeading("No such item"), quiet(which)];
}

function itemView(item, detail) {
  const reasons = rowsOf(facts.exceptions).filter((row) =>
    row.kind === facts.ofWarehouse ? row.warehouse === item.warehouse : row.item === item.number,
  );
  const more = [
    item.supplier != null && [" · from ", isolated(item.supplier)],
    item.category != null && [" · ", isolated(item.category)],
  ];
  return [
    itemHeading(isolated(nameOf(item))),
    make("small", "SKU ", isolated(item.sku), " at ", isolated(item.warehouse), more),
    reasons.map(({ kind, text }) => make("p.warning", make("b", `${kind}. `), text)),
    itemFigures(item, detail),
    item.note && quiet(`Note: ${item.note}.`),
    make(
      "div.beside",
      item.cover_demand != null && orderParts(item),
      anyKnown(detail.stock) && projectionChart(item, detail),
    ),
    anyKnown(detail.days) && dailyChart(detail),
    anyKnown(detail.demand) && weeklyChart(detail),
    (anyKnown(detail.reading) || anyKnown(detail.revised)) && hourlyChart(detail),
  ];
}

function itemFigures(item, detail) {
  const cases =
    item.buy > 0 &&
    joined(counted(Math.round(item.buy / item.case_size), "case"), `arrives ${nearDateText(item.arrives)}`);
  const week = dayText(seconds(facts.firstWeek) + detail.demand.length * WEEK);
  const [mean, low, median, high] = ["mean", "q10", "q50", "q90"].map((name) => detail[name][0]);
  const coming =
    item.on_order == null
      ? "no purchases were given"
      : item.overdue > 0 && `${inUnits(item, item.overdue)} of it overdue`;
  return figures(
    figure(
      "Order now",
      inUnits(item, item.buy, exact),
      item.buy == null ? "cannot be worked out" : cases,
      "div.figure.main",
    ),
    stockFigure(item),
    figure("On order", inUnits(item, item.on_order), coming),
    figure(
      "Days of cover",
      amount(item.days_of_cover),
      item.run_out_date && `runs out ${nearDateText(item.run_out_date)} unless more is ordered`,
    ),
    figure(
      "Chance of running out",
      chance(item.run_out_chance),
      item.run_out_chance != null && "before a new order could arrive",
    ),
    figure(
      "Likely to expire",
      inUnits(item, item.expiring),
      item.shelf_life_days != null && `keeps ${counted(item.shelf_life_days, "day")}`,
    ),
    figure(
      `Expected demand, week of ${week}`,
      inUnits(item, mean),
      [
        mean != null && `the mean; the median is ${amount(median)}, and the 80% range ${between(low, high)}`,
        item.baseline != null &&
          mean != null &&
          amount(item.baseline) !== amount(mean) &&
          Math.abs(item.baseline - mean) > mean / 1000 &&
          `the model alone expects ${amount(item.baseline)}`,
      ],
      "div.figure.wide",
    ),
  );
}

/** An estimate says how old its reading is, and one from over a day before the plan stands out. */
function stockFigure(item) {
  const age = item.read_at && (item.stock_time ?? item.read_at) - item.read_at;
  const old = item.on_hand != null && age > DAY;
  const how =
    item.on_hand == null
      ? item.read_at
        ? `last read ${timeText(item.read_at)}`
        : "no reading"
      : item.source === "measured"
        ? `measured ${timeText(item.read_at)}`
        : `estimated from a reading of ${timeText(item.read_at)}${old ? `, ${duration(age)} before` : ""}`;
  const unusable = item.unusable > 0 && `besides ${inUnits(item, item.unusable)} blocked or out of date`;
  return figure(
    "Usable stock",
    inUnits(item, item.on_hand),
    [how, unusable],
    old ? "div.figure.doubtful" : "div.figure",
  );
}

function orderParts(item) {
  const row = (label, value, kind = "tr") =>
    make(kind, withAttributes(make("th", label), { scope: "row" }), make("td.number", value));
  const part = (item.top_up_to < 10 ? hundredths : tenths).format; // one precision, so that the column adds up
  const signed = (value) => `${value < 0 ? "−" : "+"} ${part(Math.abs(value))}`;
  const less = (label, value) => row(label, `− ${part(value)}`);
  const rest =
    item.buy - (item.top_up_to - Math.max(item.on_hand, 0) + (item.transfer_out ?? 0) - item.arriving - item.shortfall);
  const expiresFirst =
    item.shelf_life_days != null && item.shelf_life_days * DAY < seconds(item.next_arrives) - seconds(item.arrives);
  const until = `until ${expiresFirst ? "this order expires, before " : ""}the delivery of ${nearDateText(item.next_arrives)}`;
  const rounding = `Up to cases of ${exact(item.case_size)}${item.min_quantity ? `, and at least ${exact(item.min_quantity)}` : ""}`;
  const rows = [
    row(["Demand to cover", make("small", until)], part(item.cover_demand)),
    row("Safety stock", signed(item.safety_stock)),
    row("Expected waste", signed(item.expected_waste)),
    row("Top up to", part(item.top_up_to), "tr.total"),
    item.buy != null && [
      less("Usable stock", Math.max(item.on_hand, 0)),
      item.transfer_out > 0 && row("Sent to other warehouses", signed(item.transfer_out)),
      less(`On order${item.transfer_in > 0 ? " or in transfer" : ""}, due by then`, item.arriving),
      item.shortfall > 0 && less("Lost before it arrives", item.shortfall),
      row(item.buy ? rounding : rest < 0 ? "Not ordered now" : "To spare", signed(rest)),
      row("Order now", inUnits(item, item.buy, exact), "tr.total"),
    ],
  ];
  const title = "How the order adds up";
  return make(
    "div.parts",
    make("h3", title),
    withAttributes(make("table", make("tbody", rows)), { "aria-label": title }),
  );
}
