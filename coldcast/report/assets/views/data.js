// The state of each warehouse's data, and the model with how it came to be.

function drawData() {
  fill("#data-view", card("State of the data", dataState()), card("Model", modelState()));
}

function dataState() {
  const columns = [
    { ...textColumn("Warehouse", "warehouse"), kind: "name" },
    numberColumn("Items", "items", exact),
    numberColumn("With a forecast", "forecast", exact),
    numberColumn("With a quantity", "planned", exact),
    dateColumn("Last sale", "last_order", dateText),
    dateColumn("Last stock reading", "last_reading", timeText),
    numberColumn("Hours filled, 14 days", "filled", percent),
    numberColumn("Demand lost, 4 weeks", "lost", percent),
    numberColumn("Days feed was down", "silent_days", exact),
  ];
  const holidays = facts.country ? `holidays are those of ${facts.country}` : "no country’s holidays are used";
  const notes = [`Times are in ${facts.zone}; ${holidays}.`, ...facts.notes];
  return [table({ name: "Warehouses", rows: rowsOf(facts.warehouses), columns }), notes.map((note) => quiet(note))];
}

const lossText = (loss) => loss?.toFixed(4) ?? UNKNOWN;

function modelState() {
  if (!facts.model) return quiet("There is nothing to forecast yet.");
  const inUse = facts.pinned && !facts.awaited ? "in use, pinned" : "in use";
  const columns = [
    {
      ...textColumn("Version", "name", (name) => (name === facts.model ? make("b", `${name} (${inUse})`) : name)),
      kind: "name",
    },
    dateColumn("Promoted", "promoted", timeText),
    dateColumn(
      "Trained up to the week of",
      ({ about }) => about.trained_through,
      (day) => (day ? dateText(day) : "simulated demand only"),
    ),
    numberColumn("Loss on unseen weeks", ({ about }) => about.scores.candidate, lossText),
    numberColumn("Loss of the model before", ({ about }) => about.scores.live, lossText),
  ];
  const awaited = `${facts.awaited} is ${facts.pinned ? "pinned" : "chosen"}, but the workers have not taken it up.`;
  return [
    facts.awaited && make("p.warning", `${awaited} The figures here are still those of ${facts.model}.`),
    facts.pinned &&
      make("p", "While a model is pinned the tuner does not replace it. “coldcast models --unpin” ends that."),
    facts.verdict && make("p", facts.verdict),
    table({ name: "Models", rows: facts.versions.toReversed(), columns }),
    facts.trials.length > 0 && searchChart(facts.trials),
  ];
}

function searchChart(trials) {
  const losses = trials.map((trial) => trial.loss);
  const lowest = (upTo) => Math.min(...losses.slice(0, upTo + 1).filter((loss) => loss != null));
  const best = losses.map((_, at) => (Number.isFinite(lowest(at)) ? lowest(at) : null));
  const [teal, grey] = [colour("teal"), colour("grey")];
  return chart({
    title: "The search for its settings",
    x: trials.map((_, at) => at + 1),
    pad: 0.5,
    fromZero: false,
    yText: (value) => value.toFixed(3),
    xAxis: { space: 30, incrs: [1, 2, 5, 10, 50] },
    lines: [line(best, teal, 2, { paths: uPlot.paths.stepped({ align: 1 }) }), dots(losses, grey, 7)],
    key: [
      ["Validation loss of each trial", grey, "dot"],
      ["Best so far", teal, "line"],
    ],
    tip: (at) => [
      `Trial ${at + 1}: ${lossText(losses[at])}`,
      Object.entries(trials[at].settings).map(([name, value]) => `${name}: ${+value.toPrecision(3)}`),
    ],
  });
}
