// The charts of an item's past: its demand by week, which runs on into the forecast, and its stock by hour.

const WEEKS_ON_A_PHONE = 30;

function weeklyChart(detail) {
  const past = detail.demand.length;
  const known = detail.demand.findIndex((value) => value != null);
  const first = Math.max(known, NARROW.matches ? past - WEEKS_ON_A_PHONE : 0);
  const weeks = facts.holidays.map((_, week) => week).slice(first);
  const from = (values, start = 0) => weeks.map((week) => values[week - start] ?? null);
  const [sold, demand, smoothed, promotion] = ["sold", "demand", "smoothed", "promotion"].map((name) =>
    from(detail[name]),
  );
  // The fan opens from the last week's demand.
  const fan = (name) => from([detail.demand.at(-1), ...detail[name]], past - 1);
  const [mean, q10, q30, q50, q70, q90] = ["mean", "q10", "q30", "q50", "q70", "q90"].map(fan);
  const published = from(detail.published, past - detail.published.length);
  const short = sold.map((value, at) => (value < demand[at] ? value : null));
  const x = weeks.map((week) => seconds(facts.firstWeek) + week * WEEK);
  const holiday = from(facts.holidays);
  const [ink, grey, teal, amber] = ["ink", "grey", "teal", "amber"].map((name) => colour(name));
  return chart({
    title: "Demand by week",
    x,
    start: past - first,
    height: 230,
    pad: WEEK / 2,
    xText: weeks.length > 45 ? monthText : dayText,
    xAxis: weeks.length > 45 ? {} : onPoints(x),
    lines: [
      ...[q90, q10, q70, q30].map(edge),
      line(demand, grey, 1.25),
      line(smoothed, ink, 1.5),
      line(mean, teal, 2.5),
      dots(short, amber, 5),
      dots(published, teal, 5),
    ],
    bands: [
      [0, 1, `${teal}22`],
      [2, 3, `${teal}33`],
    ],
    key: [
      ["Demand", grey, "line"],
      ["Smoothed", ink, "line"],
      ["Expected (mean)", teal, "line"],
      ["80% range", `${teal}44`],
      anyKnown(short) && ["Sold, if less", amber, "dot"],
      anyKnown(published) && ["Median at the time", teal, "dot"],
      holiday.includes(true) && ["Holiday", colour("red", "30")],
      promotion.some(Boolean) && ["Promotion", colour("violet")],
    ],
    tip: (at) => [
      `Week of ${dateText(x[at])}`,
      weeks[at] < past
        ? [
            told("Demand", demand[at]),
            told("Sold", sold[at]),
            told("Smoothed", smoothed[at]),
            told("Median at the time", published[at]),
          ]
        : [told("Expected (mean)", mean[at]), told("Median", q50[at]), spanTold("80% range", q10[at], q90[at])],
      holiday[at] && "Holiday",
      promotion[at] > 0 && "Promotion",
    ],
    behind: weekMarks(x, holiday, promotion),
  });
}

function weekMarks(x, holiday, promotion) {
  const [shade, violet] = [colour("red", "18"), colour("violet")];
  return ({ ctx, bbox, valToPos }) => {
    ctx.save();
    x.forEach((time, at) => {
      const [left, right] = [time - WEEK / 2, time + WEEK / 2].map((end) => Math.round(valToPos(end, "x", true)));
      const mark = (fillStyle, top, height) =>
        Object.assign(ctx, { fillStyle }).fillRect(left, top, right - left, height);
      if (holiday[at]) mark(shade, bbox.top, bbox.height);
      if (promotion[at]) mark(violet, bbox.top - 6 * uPlot.pxRatio, 4 * uPlot.pxRatio);
    });
    ctx.restore();
  };
}

function hourlyChart({ reading, revised, low, high, closed }) {
  const x = reading.map((_, hour) => closed - HOUR * (reading.length - 1 - hour));
  // A filled stretch is tied to the readings on either side, so that even one filled hour has a width.
  const tied = (values) =>
    values.map((value, at) => value ?? ((revised[at - 1] ?? revised[at + 1]) == null ? null : reading[at]));
  const alone = reading.map((value, at) => ((reading[at - 1] ?? reading[at + 1]) == null ? value : null));
  const [ink, amber] = [colour("ink"), colour("amber")];
  return chart({
    title: "Stock by hour, last 7 days",
    x,
    start: x.length - 1,
    height: 180,
    zone: facts.zone,
    xText: localDayText,
    xAxis: { space: 56, incrs: [DAY, 2 * DAY, 3 * DAY] },
    lines: [
      edge(tied(high)),
      edge(tied(low)),
      line(tied(revised), amber, 1.5, { dash: [4, 3] }),
      line(reading, ink, 1.5),
      dots(alone, ink, 3),
      dots(revised, amber, 4),
    ],
    bands: [[0, 1, `${amber}33`]],
    key: [
      ["Measured", ink, "line"],
      ["Estimated", amber, "line"],
      ["90% range at the time", `${amber}44`],
    ],
    tip: (at) => [
      timeText(x[at]),
      told("Measured", reading[at]),
      told("Estimated", revised[at]),
      spanTold("90% range", low[at], high[at]),
    ],
  });
}
