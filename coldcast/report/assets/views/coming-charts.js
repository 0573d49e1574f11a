// The charts of an item's coming days: its projected stock, and its demand with the range.

const PROJECTED_DAYS = 10; // at least
const comingDays = (values) => values.map((_, day) => seconds(facts.today) + day * DAY);
const aboveZero = (values) => values.map((value) => (value > 0 ? value : null));

function projectionChart(item, detail) {
  const days = Math.max(
    PROJECTED_DAYS,
    item.next_arrives ? (seconds(item.next_arrives) - seconds(facts.today)) / DAY + 1 : 0,
  );
  const stock = detail.stock.slice(0, days);
  const x = comingDays(stock);
  const [arriving, waste, unmet] = [detail.deliveries, detail.waste, detail.unmet].map((run) =>
    aboveZero(run.slice(0, days)),
  );
  const ordered = x.map((day) => (item.buy > 0 && day === seconds(item.arrives) ? item.buy : null));
  const deliveries = aboveZero(arriving.map((all, at) => Math.round(100 * (all - ordered[at])) / 100));
  const [ink, teal, grey, red] = ["ink", "teal", "grey", "red"].map((name) => colour(name));
  return chart({
    title: "Projected stock at each day’s end, at mean demand",
    x,
    height: 240,
    pad: DAY / 2,
    xText: weekdayText,
    xAxis: onPoints(x),
    lines: [bars(arriving, `${teal}99`), bars(deliveries, grey), line(stock, ink, 2), dots(waste, red, 8)],
    key: [
      ["Stock, with no later order", ink, "line"],
      anyKnown(ordered) && ["This order", `${teal}99`],
      anyKnown(deliveries) && [item.transfer_in > 0 ? "On order or in transfer" : "On order", grey],
      anyKnown(waste) && ["Expires", red, "dot"],
    ],
    tip: (at) => [
      longDateText(x[at]),
      told("Stock", stock[at]),
      told("This order arrives", ordered[at]),
      told("Already on its way", deliveries[at]),
      told("Expires", waste[at]),
      told("Demand not met", unmet[at]),
    ],
  });
}

function dailyChart({ days, days_low: low, days_high: high }) {
  const [x, teal] = [comingDays(days), colour("teal")];
  return chart({
    title: "Demand by day",
    x,
    height: 160,
    pad: DAY / 2,
    xText: weekdayText,
    xAxis: onPoints(x),
    lines: [edge(high), edge(low), line(days, teal, 2), dots(days, teal, 6)],
    bands: [[0, 1, `${teal}2a`]],
    key: [["Expected (mean)", teal, "line"], anyKnown(low) && ["80% range", `${teal}44`]],
    tip: (at) => [longDateText(x[at]), told("Expected (mean)", days[at]), spanTold("80% range", low[at], high[at])],
  });
}
