// The sections around the items, and the start of the page.

const FIRST_SHOWN = 3;
const MORE_SHOWN = 100;
const CALM = [
  ["run_out_chance", "Nothing is likely to run out.", "Needs orders, stock readings and lead times."],
  ["expiring", "Nothing is likely to spoil.", "Needs orders, stock readings and shelf lives."],
  ["middle", "Demand is much as usual.", "Needs complete weeks of orders."],
  ["sku", "No feed is known to be silent.", "No data has come yet."],
];

function attention() {
  const exceptions = rowsOf(facts.exceptions);
  const today = seconds(facts.today);
  find("h1").textContent = items.length ? longDateText(today) : "No data yet";
  const buying = items.filter((item) => item.buy > 0).length;
  const parts = [
    `${counted(items.length, "item")} in ${counted(facts.warehouses.warehouse.length, "warehouse")}`,
    buying && `${exact(buying)} to buy`,
    counted(exceptions.length, "exception"),
    facts.made && `updated ${timeText(seconds(facts.made))}`,
  ];
  find(".lead").append(parts.filter(Boolean).join(" · "));
  if (facts.made) find(".lead").append(" · ", Object.assign(make("a", "plan.xlsx"), { href: "plan.xlsx" }));
  find(".kinds").append(
    ...facts.kinds.map((kind, place) =>
      kindCard(
        kind,
        exceptions.filter((each) => each.kind === kind),
        CALM[place],
      ),
    ),
  );
}

function kindCard(kind, exceptions, [column, calm, unknown]) {
  const list = make("div.entries");
  const more = make("button.more");
  const extend = (count) => {
    for (const { item, warehouse, text } of exceptions.slice(list.children.length, list.children.length + count)) {
      list.append(
        item == null
          ? make("div.entry", make("span.title", make("bdi", warehouse)), make("small", text))
          : entry(items[item], text),
      );
    }
    const left = exceptions.length - list.children.length;
    more.textContent = `${exact(left)} more`;
    if (!left) more.remove();
  };
  const known = items.some((item) => item[column] != null);
  const tally = make(
    exceptions.length ? "span.tally" : "span.tally.none",
    known || exceptions.length ? exact(exceptions.length) : UNKNOWN,
  );
  const card = make(
    "div.card.kind",
    make("h3", kind, tally),
    list,
    more,
    !exceptions.length && make("p.quiet", known ? calm : unknown),
  );
  more.onclick = () => extend(MORE_SHOWN);
  extend(FIRST_SHOWN);
  return card;
}

function record() {
  const { week, forecast, last_week: naive, actual } = facts.record;
  if (!sum(actual)) {
    const when = facts.made
      ? "The first score comes when a forecast week is over."
      : "Run “coldcast backtest” on the same files to score past weeks.";
    return [make("p.quiet", `No forecast has been put to the test yet. ${when}`)];
  }
  const x = week.map(seconds);
  const [ours, theirs] = [forecast, naive].map((errors) =>
    errors.map((error, at) => (actual[at] ? error / actual[at] : null)),
  );
  const won = forecast.filter((error, at) => error < naive[at]).length;
  return [
    make(
      "p.quiet",
      "The middle forecast for each week, as first published, against that week’s demand. Error is the sum of the misses over the sum of demand.",
    ),
    make(
      "div.figures",
      figure("Error of coldcast", percent(sum(forecast) / sum(actual), 1), null, "div.figure.main"),
      figure("Error of “same as last week”", percent(sum(naive) / sum(actual), 1)),
      figure("Weeks in which coldcast was closer", `${won} of ${week.length}`),
    ),
    chart({
      x,
      pad: WEEK / 2,
      xText: dayText,
      xAxis: { splits: () => x.filter((_, at) => at % Math.ceil(x.length / (narrow() ? 4 : 13)) === 0) },
      yText: percent,
      lines: [line(theirs, GREY, 1.5), dots(theirs, GREY, 5), line(ours, TEAL, 2.5), dots(ours, TEAL, 6)],
      key: [
        ["coldcast", TEAL, "i.line"],
        ["Same as last week", GREY, "i.line"],
      ],
      tip: (at) => [
        `Week of ${dateText(x[at])}`,
        `coldcast: ${percent(ours[at], 1)}`,
        `Same as last week: ${percent(theirs[at], 1)}`,
      ],
    }),
  ];
}

function model() {
  if (!facts.model) return [make("p.quiet", "There is nothing to forecast yet.")];
  const loss = (value) => value?.toFixed(4) ?? UNKNOWN;
  const versions = table(facts.versions.toReversed(), {
    Version: ({ name }) => (name === facts.model ? make("b", `${name} (in use)`) : name),
    Promoted: ({ promoted }) => (promoted ? timeText(seconds(promoted)) : UNKNOWN),
    "Trained up to the week of": ({ about }) =>
      about.trained_through ? dateText(seconds(about.trained_through)) : "simulated demand only",
    "Loss on unseen weeks": ({ about }) => loss(about.scores.candidate),
    "Loss of the model before": ({ about }) => loss(about.scores.live),
  });
  const { trials } = facts;
  const losses = trials.map((trial) => trial.loss);
  const best = losses.map((_, at) => Math.min(...losses.slice(0, at + 1).filter((value) => value != null)));
  const search = () =>
    chart({
      x: trials.map((_, at) => at + 1),
      height: 180,
      pad: 0.5,
      fromZero: false,
      yText: (value) => value.toFixed(3),
      xAxis: { space: 30, incrs: [1, 2, 5, 10, 50] },
      lines: [line(best, TEAL, 2, { paths: uPlot.paths.stepped({ align: 1 }) }), dots(losses, GREY, 7)],
      key: [
        ["Validation loss of each trial", GREY, "i.dot"],
        ["Best so far", TEAL, "i.line"],
      ],
      tip: (at) => [
        `Trial ${at + 1}: ${loss(losses[at])}`,
        ...Object.entries(trials[at].settings).map(([name, value]) => `${name}: ${+value.toPrecision(3)}`),
      ],
    });
  return [
    facts.verdict && make("p", facts.verdict),
    versions,
    ...(trials.length ? [make("h4", "The search for its settings"), search()] : []),
  ];
}

function state() {
  const warehouses = table(rowsOf(facts.warehouses), {
    Warehouse: (row) => make("bdi", row.warehouse),
    Items: (row) => exact(row.items),
    "With a forecast": (row) => exact(row.forecast),
    "With a plan": (row) => exact(row.planned),
    "Last order": (row) => (row.last_order ? dateText(seconds(row.last_order)) : UNKNOWN),
    "Last stock reading": (row) => (row.last_reading ? timeText(seconds(row.last_reading)) : UNKNOWN),
    "Hours filled, 14 days": (row) => percent(row.filled, 1),
    "Demand lost, 4 weeks": (row) => percent(row.lost, 1),
    "Days feed was down": (row) => exact(row.silent_days),
  });
  const site = `Times are in ${facts.zone}; ${facts.country ? `holidays are those of ${facts.country}` : "no country’s holidays are used"}.`;
  const pipeline = "Orders that are already on their way are not known, so allow for them before buying.";
  return [warehouses, ...[`${site} ${pipeline}`, ...facts.notes].map((note) => make("p", make("small", note)))];
}

/** Reloads when the server has a newer page, but never under the reader's hands. */
function keepCurrent() {
  let touched = -Infinity;
  for (const kind of ["pointermove", "keydown", "wheel", "touchstart"])
    addEventListener(kind, () => (touched = Date.now()), { passive: true });
  setInterval(async () => {
    const answer = await fetch("made", { cache: "no-store" }).catch(() => null);
    find("#stale").hidden = Boolean(answer?.ok);
    if (answer?.ok && (await answer.json()) !== facts.made && Date.now() - touched > 60_000) location.reload();
  }, 15_000);
}

attention();
openItems();
for (const [id, section] of Object.entries({ record, model, data: state }))
  find(`#${id} .card`).append(...section().filter(Boolean));
if (facts.made) keepCurrent();
