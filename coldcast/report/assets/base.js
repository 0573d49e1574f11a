// The page's data, and how elements and numbers are written. Users' text only ever becomes text nodes.

const facts = JSON.parse(document.getElementById("facts").textContent);
const DAY = 86400;
const WEEK = 7 * DAY;
const UNKNOWN = "–";

const find = (selector) => document.querySelector(selector);

/** `kind` is a tag with any classes, as in "p.quiet". Children that are null or false are left out. */
function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

function rowsOf(columns) {
  const names = Object.keys(columns);
  return columns[names[0]].map((_, row) => Object.fromEntries(names.map((name) => [name, columns[name][row]])));
}

/** `columns` maps each title to a function of a row. */
function table(rows, columns) {
  const head = make(
    "tr",
    Object.keys(columns).map((title) => make("th", title)),
  );
  const body = rows.map((row) =>
    make(
      "tr",
      Object.values(columns).map((cell) => make("td", cell(row))),
    ),
  );
  return make("div.scroll", make("table.rows", head, body));
}

function figure(label, value, below, kind = "div.figure") {
  return make(kind, make("small", label), make("b", value), below && make("small", below));
}

const numbers = [0, 1, 2, 4].map((digits) => new Intl.NumberFormat("en", { maximumFractionDigits: digits }));
const amount = (value) => (value == null ? UNKNOWN : numbers[value >= 100 ? 0 : value >= 1 ? 1 : 2].format(value));
const exact = (value) => (value == null ? UNKNOWN : numbers[3].format(value));
const percent = (share, digits = 0) => (Number.isFinite(share) ? `${(100 * share).toFixed(digits)}%` : UNKNOWN);
const counted = (count, noun) => `${exact(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (values) => values.reduce((total, value) => total + value, 0);
const seconds = (text) => Date.parse(text) / 1000;

// Dates have no zone and are kept as UTC midnights. Instants are shown in the warehouses' zone.
function spelling(timeZone, options) {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone, ...options });
  return (time) => format.format(1000 * time);
}
const dayText = spelling("UTC", { day: "numeric", month: "short" });
const dateText = spelling("UTC", { day: "numeric", month: "short", year: "numeric" });
const weekdayText = spelling("UTC", { weekday: "short", day: "numeric" });
const longDateText = spelling("UTC", { dateStyle: "full" });
const localDayText = spelling(facts.zone, { weekday: "short", day: "numeric" });
const timeText = spelling(facts.zone, { day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" });
