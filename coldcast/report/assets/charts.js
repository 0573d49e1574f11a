// The charts, on uPlot.

const INK = "#1c2b33";
const GREY = "#94a3aa";
const TEAL = "#0f6f7c";
const AMBER = "#c77d0e";
const HOLIDAY = "#b8432f16";
const PROMOTION = "#7a68c9";
const AXIS = { stroke: "#5b6b73", font: `12px ${getComputedStyle(document.body).fontFamily}`, ticks: { show: false } };
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

const line = (values, stroke, width, more) => ({ values, stroke, width, points: { show: false }, ...more });
const dots = (values, colour, size) => ({
  values,
  paths: () => null,
  points: { show: true, size, width: 0, fill: colour, space: 0 },
});
const bars = (values, fill) => ({
  values,
  fill,
  width: 0,
  points: { show: false },
  paths: uPlot.paths.bars({ size: [0.6, 48] }),
});
const edge = (values) => line(values, "transparent", 0);

/** `bands` are [upper, lower, colour] with places in `lines`; `tip` gives the lines of text for a point. */
function chart({
  x,
  lines,
  bands = [],
  key = [],
  tip,
  xText,
  yText = compact.format,
  height = 220,
  pad = 0,
  xAxis,
  behind,
  zoned,
  fromZero = true,
}) {
  const note = make("div.tip");
  note.hidden = true;
  const swatches = key.map(([label, colour, kind = "i"]) => {
    const swatch = make(kind);
    swatch.style.background = colour;
    return make("span", swatch, label);
  });
  const holder = make("div.chart", note);
  const options = {
    width: 0,
    height,
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    tzDate: (time) => uPlot.tzDate(new Date(1000 * time), zoned ? facts.zone : "UTC"),
    scales: {
      x: { time: Boolean(xText), range: [x[0] - pad, x.at(-1) + pad] },
      y: fromZero ? { range: (_, low, high) => [Math.min(low, 0), 1.08 * high || 1] } : {},
    },
    axes: [
      {
        ...AXIS,
        size: 28,
        space: 64,
        grid: { show: false },
        ...(xText && { values: (_, at) => at.map(xText) }),
        ...xAxis,
      },
      { ...AXIS, size: 46, grid: { stroke: "#edf1f2", width: 1 }, values: (_, at) => at.map((value) => yText(value)) },
    ],
    series: [{}, ...lines.map(({ values, ...style }) => style)],
    bands: bands.map(([upper, lower, fill]) => ({ series: [upper + 1, lower + 1], fill })),
    hooks: {
      drawClear: behind ? [behind] : [],
      setCursor: [
        ({ cursor: { idx, left } }) => {
          note.hidden = idx == null;
          if (note.hidden) return;
          note.textContent = tip(idx).filter(Boolean).join("\n");
          note.style.left = `${left > holder.clientWidth / 2 ? left + 34 - note.offsetWidth : left + 58}px`;
        },
      ],
    },
  };
  let plot;
  const observer = new ResizeObserver(() => {
    const width = holder.clientWidth;
    if (!holder.isConnected) {
      observer.disconnect();
      plot?.destroy();
    } else if (plot) plot.setSize({ width, height });
    else plot = new uPlot({ ...options, width }, [x, ...lines.map((each) => each.values)], holder);
  });
  holder.style.height = `${height}px`;
  observer.observe(holder);
  return make("div", make("div.key", swatches), holder);
}

const told = (label, value) => value != null && `${label}: ${amount(value)}`;
const spanTold = (label, low, high) => low != null && `${label}: ${amount(low)} to ${amount(high)}`;

function weeklyChart(detail) {
  const past = detail.demand.length;
  const start = Math.max(
    detail.demand.findIndex((value) => value != null),
    narrow() ? past - 30 : 0,
  );
  const weeks = facts.holidays.map((_, week) => week).slice(start);
  const from = (values, first) => weeks.map((week) => values[week - first] ?? null);
  const [sold, demand, smoothed, promotion] = ["sold", "demand", "smoothed", "promotion"].map((name) =>
    from(detail[name], 0),
  );
  // The fan opens from the last week's demand.
  const [q10, q30, q50, q70, q90] = [10, 30, 50, 70, 90].map((level) =>
    from([detail.demand.at(-1), ...detail[`q${level}`]], past - 1),
  );
  const published = from(detail.published, past - detail.published.length);
  const short = sold.map((value, at) => (value < demand[at] ? value : null));
  const x = weeks.map((week) => seconds(facts.firstWeek) + week * WEEK);
  const any = (values) => values.some((value) => value != null);
  return chart({
    x,
    height: 250,
    pad: WEEK / 2,
    xText: weeks.length > 45 ? spelling("UTC", { month: "short", year: "numeric" }) : dayText,
    lines: [
      edge(q90),
      edge(q10),
      edge(q70),
      edge(q30),
      line(demand, GREY, 1.25),
      line(smoothed, INK, 1.75),
      line(q50, TEAL, 2.5),
      dots(short, AMBER, 5),
      dots(published, TEAL, 5),
    ],
    bands: [
      [0, 1, `${TEAL}22`],
      [2, 3, `${TEAL}33`],
    ],
    key: [
      ["Demand", GREY, "i.line"],
      ["Smoothed", INK, "i.line"],
      ["Forecast, 80% range", `${TEAL}66`],
      any(short) && ["Sold, if less", AMBER, "i.dot"],
      any(published) && ["Forecast at the time", TEAL, "i.dot"],
      facts.holidays.slice(start).includes(true) && ["Holiday", "#b8432f30"],
      promotion.some(Boolean) && ["Promotion", PROMOTION],
    ].filter(Boolean),
    tip: (at) => [
      `Week of ${dateText(x[at])}`,
      ...(weeks[at] < past
        ? [
            told("Demand", demand[at]),
            told("Sold", sold[at]),
            told("Smoothed", smoothed[at]),
            told("Forecast at the time", published[at]),
          ]
        : [told("Forecast", q50[at]), spanTold("80% range", q10[at], q90[at])]),
      facts.holidays[weeks[at]] && "Holiday",
      promotion[at] > 0 && "Promotion",
    ],
    behind: ({ ctx, bbox, valToPos }) =>
      x.forEach((time, at) => {
        const [left, right] = [time - WEEK / 2, time + WEEK / 2].map((end) => Math.round(valToPos(end, "x", true)));
        const mark = (colour, top, height) => {
          ctx.save();
          ctx.fillStyle = colour;
          ctx.fillRect(left, top, right - left, height);
          ctx.restore();
        };
        if (facts.holidays[weeks[at]]) mark(HOLIDAY, bbox.top, bbox.height);
        if (promotion[at]) mark(PROMOTION, bbox.top - 6 * uPlot.pxRatio, 4 * uPlot.pxRatio);
      }),
  });
}

function dailyChart({ days }) {
  const x = days.map((_, day) => seconds(facts.today) + day * DAY);
  return chart({
    x,
    height: 130,
    pad: DAY / 2,
    xText: weekdayText,
    xAxis: { space: 50, incrs: [DAY, 2 * DAY, 3 * DAY, WEEK] },
    lines: [bars(days, `${TEAL}99`)],
    tip: (at) => [longDateText(x[at]), told("Expected", days[at])],
  });
}

function stockChart({ reading, revised, low, high, closed }) {
  const x = reading.map((_, hour) => closed - 3600 * (reading.length - 1 - hour));
  // A filled stretch is tied to the readings on either side, so that even one filled hour has a width.
  const tied = (values) =>
    values.map((value, at) => value ?? ((revised[at - 1] ?? revised[at + 1]) == null ? null : reading[at]));
  const alone = reading.map((value, at) => ((reading[at - 1] ?? reading[at + 1]) == null ? value : null));
  return chart({
    x,
    height: 190,
    zoned: true,
    xText: localDayText,
    xAxis: { space: 50, incrs: [DAY, 2 * DAY, 3 * DAY] },
    lines: [
      edge(tied(high)),
      edge(tied(low)),
      line(tied(revised), AMBER, 1.5, { dash: [4, 3] }),
      line(reading, INK, 1.5),
      dots(alone, INK, 3),
      dots(revised, AMBER, 4),
    ],
    bands: [[0, 1, `${AMBER}33`]],
    key: [
      ["Measured", INK, "i.line"],
      ["Filled", AMBER, "i.line"],
      ["90% range at the time", `${AMBER}44`],
    ],
    tip: (at) => [
      timeText(x[at]),
      told("Measured", reading[at]),
      told("Filled", revised[at]),
      spanTold("90% range", low[at], high[at]),
    ],
  });
}

const narrow = () => matchMedia("(max-width: 700px)").matches;
