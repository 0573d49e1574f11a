// How numbers and times are written. Nothing above zero is rounded to it, and what is unknown is a dash.

const HOUR = 3600;
const DAY = 24 * HOUR;
const WEEK = 7 * DAY;
const UNKNOWN = "–";

const sum = (values) => values.reduce((total, value) => total + value, 0);
const anyKnown = (values) => values.some((value) => value != null);
const byText = new Intl.Collator("en", { numeric: true }).compare;
const joined = (...parts) => present(parts).join(" · ");

const numbers = [0, 1, 2, 4].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));
const [tenths, hundredths] = [1, 2].map(
  (digits) => new Intl.NumberFormat("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }),
);
const exact = (value) => (value == null ? UNKNOWN : numbers[3].format(value));
const money = (value) => (value == null ? UNKNOWN : hundredths.format(value));
const counted = (count, noun) => `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;
const between = (low, high) => (low == null ? UNKNOWN : `${amount(low)} to ${amount(high)}`);

function amount(value) {
  if (value == null) return UNKNOWN;
  const size = Math.abs(value);
  return value > 0 && value < 0.01 ? "<0.01" : numbers[size >= 100 ? 0 : size >= 1 ? 1 : 2].format(value);
}

function inUnits(item, value, write = amount) {
  return value == null ? UNKNOWN : `${write(value)} ${item.unit ?? ""}`.trim();
}

function percent(share) {
  if (!Number.isFinite(share)) return UNKNOWN;
  return share > 0 && share < 0.001 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

const signedPercent = (share) =>
  Number.isFinite(share) ? `${share < 0 ? "−" : "+"}${percent(Math.abs(share))}` : UNKNOWN;

function chance(share) {
  if (share == null) return UNKNOWN;
  return share > 0.99 ? "Over 99%" : share > 0 && share < 0.01 ? "Under 1%" : `${Math.round(100 * share)}%`;
}

function duration(span) {
  const [size, unit] = span >= 2 * DAY ? [DAY, "day"] : span >= 2 * HOUR ? [HOUR, "hour"] : [60, "minute"];
  return span < 60 ? "under a minute" : counted(Math.floor(span / size), unit);
}

// Times are seconds since 1970, or ISO text. A date has no zone, and is kept as its midnight in UTC.
const seconds = (time) => (typeof time === "string" ? Date.parse(time) / 1000 : time);

function spelling(zone, options) {
  const formats = {};
  return (time) => {
    if (time == null) return UNKNOWN;
    formats[zone()] ??= new Intl.DateTimeFormat("en-GB", { timeZone: zone(), ...options });
    return formats[zone()].format(1000 * seconds(time));
  };
}

const dateSpelling = (options) => spelling(() => "UTC", options);
const localSpelling = (options) => spelling(() => facts.zone, options);
const dayText = dateSpelling({ day: "numeric", month: "short" });
const monthText = dateSpelling({ month: "short", year: "numeric" });
const dateText = dateSpelling({ day: "numeric", month: "short", year: "numeric" });
const weekdayText = dateSpelling({ weekday: "short", day: "numeric" });
const nearDateText = dateSpelling({ weekday: "short", day: "numeric", month: "short" });
const longDateText = dateSpelling({ dateStyle: "full" });
const localDayText = localSpelling({ weekday: "short", day: "numeric" });
const timeText = localSpelling({ day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });

/** The date in the warehouses now, by the reader's clock. */
function localToday() {
  const [day, month, year] = localSpelling({ dateStyle: "short" })(Date.now() / 1000).split("/");
  return Date.UTC(year, month - 1, day) / 1000;
}
