// How past forecasts fared beside simple rules and, after a backtest, how its orders would have.

const RIVALS = { last_week: "Same as last week", four_weeks: "Four-week mean" };

function drawRecord() {
  fill(
    "#record-view",
    facts.buyingBacktest?.method.length > 0 && buyingCard(),
    card("Forecasts, one week ahead", weekAhead()),
    facts.scores && scoresCard(),
  );
}

function weekAhead() {
  const { record } = facts;
  const [demand, weeks] = [sum(record.actual), record.week.length];
  if (!demand) {
    const when = facts.edition
      ? "The first score comes when a forecast week is over."
      : "Run “coldcast backtest” on the same files to score past weeks.";
    return quiet(
      weeks
        ? "The weeks that were forecast had no demand to score against."
        : `No forecast has been put to the test yet. ${when}`,
    );
  }
  const error = (name) => sum(record[name]) / demand;
  const [rival, weaker] = Object.keys(RIVALS).sort((a, b) => error(a) - error(b));
  const won = record.forecast.filter((miss, at) => miss < record[rival][at]).length;
  const span = `${counted(weeks, "week")}, from ${dateText(record.week[0])} to the week of ${dateText(record.week.at(-1))}`;
  const kept = facts.scores ? "" : ` The record keeps the last ${facts.recordWeeks} weeks.`;
  return [
    quiet(
      `The median forecast, made one week ahead, against each item’s demand in that week: ${span}.${kept}`,
      " Error is the sum of the misses over the sum of demand.",
    ),
    figures(
      figure(
        "Error of coldcast",
        percent(error("forecast")),
        `closer than the better rule in ${won} of ${counted(weeks, "week")}`,
        "div.figure.main",
      ),
      figure(RIVALS[rival], percent(error(rival)), "error of the better rule"),
      figure(RIVALS[weaker], percent(error(weaker)), "error of the other rule"),
      figure("Bias", signedPercent(error("excess")), "of the median; + is too high"),
      figure("Coverage", percent(sum(record.covered) / sum(record.scored)), "of the 80% range"),
      percent(error("baseline")) !== percent(error("forecast")) &&
        figure("Error of the model alone", percent(error("baseline")), "before adjustments and other plans"),
    ),
    errorChart(record, rival),
  ];
}

function errorChart(record, rival) {
  const x = record.week.map(seconds);
  const shares = (name) => record[name].map((miss, at) => (record.actual[at] ? miss / record.actual[at] : null));
  const [ours, theirs] = [shares("forecast"), shares(rival)];
  const [teal, grey] = [colour("teal"), colour("grey")];
  return chart({
    title: "Error by week",
    x,
    pad: WEEK / 2,
    xText: dayText,
    xAxis: onPoints(x),
    yText: (share) => `${compact.format(100 * share)}%`,
    lines: [line(theirs, grey, 1.5), dots(theirs, grey, 5), line(ours, teal, 2.5), dots(ours, teal, 6)],
    key: [
      ["coldcast", teal, "line"],
      [RIVALS[rival], grey, "line"],
    ],
    tip: (at) => [
      `Week of ${dateText(x[at])}`,
      `coldcast: ${percent(ours[at])}`,
      `${RIVALS[rival]}: ${percent(theirs[at])}`,
    ],
  });
}

function scoresCard() {
  const rows = rowsOf(facts.scores);
  const columns = [
    { ...textColumn("Method", "method"), kind: "name" },
    numberColumn("Weeks ahead", "horizon", (horizon) => horizon ?? "All"),
    numberColumn("Error", "wape", percent),
    ...(rows.some((row) => percent(row.wape_in_stock) !== percent(row.wape))
      ? [numberColumn("Error in weeks with no stock-out", "wape_in_stock", percent)]
      : []),
    numberColumn("Bias", "bias", signedPercent),
    numberColumn("Coverage", "coverage", percent),
  ];
  return card(
    "Every method and horizon",
    quiet("As in the table “scores” beside this page."),
    table({ name: "Scores", rows, columns }),
  );
}

function buyingCard() {
  const rows = rowsOf(facts.buyingBacktest);
  const columns = [
    { ...textColumn("Orders by", "method"), kind: "name" },
    numberColumn("Fill rate", "fill_rate", percent),
    numberColumn("Sales lost", "lost"),
    numberColumn("Waste", "waste"),
    numberColumn("Mean stock", "stock"),
    numberColumn("Margin lost", "lost_margin", money),
    numberColumn("Cost of waste", "waste_value", money),
    numberColumn("Value of stock", "stock_value", money),
  ];
  const about = quiet(
    `What would have come of ordering ${counted(rows[0].items, "item")} day by day through these weeks, by coldcast`,
    " and by a textbook rule set to the same fill rate. Quantities add up each item’s own unit.",
  );
  return card("Following the orders", about, table({ name: "Buying backtest", rows, columns }));
}
