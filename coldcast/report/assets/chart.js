// A chart on uPlot, whose values are read by pointer, by touch or by the arrow keys.

const DARK = matchMedia("screen and (prefers-color-scheme: dark)");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const STEPS = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -7,
  PageUp: 7,
  Home: -Infinity,
  End: Infinity,
};
const TIP_GAP = 12; // pixels from the cursor
const lastRead = new Map(); // the point that the keys were on in each chart

/** One of the style sheet's colours, which follow light and dark. `opacity` is two hex digits. */
const colour = (name, opacity = "") => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim() + opacity;

const line = (values, stroke, width, more) => ({ values, stroke, width, points: { show: false }, ...more });
const edge = (values) => line(values, "transparent", 0);
const dots = (values, fill, size) => ({
  values,
  paths: () => null,
  points: { show: true, size, width: 0, fill, space: 0 },
});
const bars = (values, fill) => line(values, fill, 0, { fill, paths: uPlot.paths.bars({ size: [0.5, 36] }) });

const told = (label, value) => value != null && `${label}: ${amount(value)}`;
const spanTold = (label, low, high) => low != null && `${label}: ${between(low, high)}`;

/** `key` is [label, colour, shape] for each thing drawn, and `tip` gives the lines of text for a point. */
function chart(spec) {
  const { title, x, lines, key = [], tip, height = 200, start = 0 } = spec;
  const note = Object.assign(make("div.tip"), { hidden: true });
  const slider = {
    role: "slider",
    tabindex: 0,
    "aria-label": title,
    "aria-valuemin": 0,
    "aria-valuemax": x.length - 1,
  };
  const holder = keyed(`chart ${title}`, withAttributes(make("div.chart", note), slider));
  const mark = (at) => withAttributes(holder, { "aria-valuenow": at, "aria-valuetext": present(tip(at)).join(". ") });
  let plot;

  function showTip({ cursor: { idx, left }, over }) {
    note.hidden = idx == null;
    if (note.hidden) return;
    note.textContent = present(tip(idx)).join("\n");
    const [cursor, room] = [over.offsetLeft + left, holder.clientWidth - note.offsetWidth];
    const beside = cursor > holder.clientWidth / 2 ? cursor - TIP_GAP - note.offsetWidth : cursor + TIP_GAP;
    note.style.left = `${Math.max(0, Math.min(beside, room))}px`;
  }

  function read(step) {
    const at = Math.max(0, Math.min(+holder.ariaValueNow + step, x.length - 1));
    lastRead.set(title, x[at]);
    mark(at);
    plot?.setCursor({ left: plot.valToPos(x[at], "x"), top: 10 });
  }

  const readIfFocused = () => holder.matches(":focus-visible") && read(0);
  holder.onfocus = readIfFocused;
  holder.onblur = () => plot?.setCursor({ left: -10, top: -10 });
  holder.onkeydown = (event) => {
    if (event.key === "Escape") note.hidden = true;
    if (!(event.key in STEPS) || event.altKey || event.metaKey) return;
    event.preventDefault();
    read(STEPS[event.key]);
  };
  const observer = new ResizeObserver(() => {
    const width = holder.clientWidth;
    if (!holder.isConnected) {
      observer.disconnect();
      plot?.destroy();
    } else if (width && plot) plot.setSize({ width, height });
    else if (width) {
      const hooks = { drawClear: present([spec.behind]), setCursor: [showTip], ready: [readIfFocused] };
      plot = new uPlot(
        { ...plotOptions(spec), width, height, hooks },
        [x, ...lines.map(({ values }) => values)],
        holder,
      );
    }
  });
  holder.style.height = `${height}px`;
  mark(x.includes(lastRead.get(title)) ? x.indexOf(lastRead.get(title)) : start);
  observer.observe(holder);
  return make("figure", make("figcaption", make("h3", title), key.filter(Boolean).map(swatch)), holder);
}

function swatch([label, background, shape = "box"]) {
  const sample = make(`i.${shape}`);
  sample.style.background = background;
  return make("span", sample, label);
}

/** `bands` are [upper, lower, colour], with places in `lines`. */
function plotOptions({
  x,
  lines,
  bands = [],
  xText,
  yText = compact.format,
  pad = 0,
  xAxis,
  zone = "UTC",
  fromZero = true,
}) {
  const axis = {
    stroke: colour("soft"),
    font: `12px ${getComputedStyle(document.body).fontFamily}`,
    ticks: { show: false },
  };
  return {
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    tzDate: (time) => uPlot.tzDate(new Date(1000 * time), zone),
    scales: {
      x: { time: Boolean(xText), range: [x[0] - pad, x.at(-1) + pad] },
      y: fromZero ? { range: (_, low, high) => [Math.min(low, 0), 1.08 * high || 1] } : {},
    },
    axes: [
      {
        ...axis,
        size: 28,
        space: 72,
        grid: { show: false },
        ...(xText && { values: (_, at) => at.map(xText) }),
        ...xAxis,
      },
      {
        ...axis,
        size: 48,
        grid: { stroke: colour("line", "99"), width: 1 },
        values: (_, at) => at.map((y) => yText(y)),
      },
    ],
    series: [{}, ...lines.map(({ values, ...style }) => style)],
    bands: bands.map(([upper, lower, fill]) => ({ series: [upper + 1, lower + 1], fill })),
  };
}

/** An axis whose labels stand on the points, as many as fit. */
function onPoints(x) {
  const every = (plot) => Math.ceil((64 * x.length) / Math.max(plot.width - 48, 64));
  return { splits: (plot) => x.filter((_, at) => at % every(plot) === 0) };
}
