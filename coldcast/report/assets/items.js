// The search, and the chosen item. The address holds the choice, so that it can be shared and outlives a reload.

const LISTED = 60;
const fold = (text) => text.normalize("NFKC").toLowerCase();
const items = rowsOf(facts.items).map((item, number) =>
  Object.assign(item, { number, words: fold(`${item.name ?? ""} ${item.sku} ${item.warehouse}`) }),
);
const largestFirst = items.toSorted((a, b) => (b.middle ?? -1) - (a.middle ?? -1));
const address = (item) => `#${new URLSearchParams({ warehouse: item.warehouse, sku: item.sku })}`;
const inUnits = (item, value, write = amount) =>
  value == null ? UNKNOWN : `${write(value)} ${item.unit ?? ""}`.trim();
// All blocks but the first item's follow this script, so that the page is drawn while most of the file is unread.
const blocksRead = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
let chosen;

async function unpack(item) {
  const block = facts.blocks.findLast(({ first }) => first <= item.number);
  if (!find(`#block-${block.first}`)) await blocksRead;
  const bytes = Uint8Array.from(atob(find(`#block-${block.first}`).textContent), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const values = new Float32Array(await new Response(stream).arrayBuffer());
  const detail = { closed: block.closed };
  let at = (item.number - block.first) * sum(Object.values(facts.layout));
  for (const [name, length] of Object.entries(facts.layout)) {
    detail[name] = Array.from(values.subarray(at, (at += length)), (value) => (Number.isNaN(value) ? null : value));
  }
  return detail;
}

function entry(item, text) {
  const button = make(
    "button.entry",
    make("span.title", make("bdi", item.name ?? item.sku), make("small", item.warehouse)),
    make("small", text),
  );
  button.onclick = () => {
    history.replaceState(null, "", address(item));
    show(item);
    if (narrow() || !button.closest(".results")) find(".item").scrollIntoView({ behavior: "smooth" });
  };
  return button;
}

function search() {
  const words = fold(find("input").value).split(/\s+/);
  const found = largestFirst.filter((item) => words.every((word) => item.words.includes(word)));
  const buttons = found.slice(0, LISTED).map((item) => {
    const facets = [item.name && item.sku, item.middle != null && `${inUnits(item, item.middle)} this week`];
    return Object.assign(entry(item, facets.filter(Boolean).join(" · ")), { item });
  });
  find(".results").replaceChildren(...buttons);
  find(".count").textContent =
    (found.length > LISTED ? `The ${LISTED} largest of ` : "") + counted(found.length, "item");
  markChosen();
}

function markChosen() {
  for (const button of find(".results").children) button.setAttribute("aria-current", button.item === chosen);
}

function figures(item) {
  const days = (count, label) => count != null && `${label} ${counted(count, "day")}`;
  const chance =
    item.run_out_chance > 0.99 ? "Over 99%" : item.run_out_chance === 0 ? "Under 1%" : percent(item.run_out_chance);
  const cases = item.buy != null && counted(Math.round(item.buy / item.case_size), "case");
  return make(
    "div.figures",
    figure("Buy", inUnits(item, item.buy, exact), cases, "div.figure.main"),
    figure("This week", inUnits(item, item.middle), item.low != null && `${amount(item.low)} to ${amount(item.high)}`),
    figure(
      "On hand",
      inUnits(item, item.on_hand),
      item.source && (item.source === "measured" ? "measured" : "estimated"),
    ),
    figure("Days of cover", amount(item.days_of_cover)),
    figure("Run-out risk", chance, days(item.lead_time_days, "delivery in")),
    figure("Likely to expire", inUnits(item, item.expiring), days(item.shelf_life_days, "keeps")),
  );
}

async function show(item) {
  chosen = item;
  markChosen();
  const detail = await unpack(item);
  if (chosen !== item) return;
  const has = (name) => detail[name].some((value) => value != null);
  const view = make(
    "div",
    make("h3", item.name ?? item.sku),
    make("small", "SKU ", make("bdi", item.sku), " at ", make("bdi", item.warehouse)),
    figures(item),
    item.note && make("p.quiet", `Note: ${item.note}.`),
    has("demand") && [make("h4", "Demand by week"), weeklyChart(detail)],
    (has("reading") || has("revised")) && [make("h4", "Stock by hour, last 7 days"), stockChart(detail)],
    has("days") && [make("h4", "Expected demand by day"), dailyChart(detail)],
  );
  find(".item").replaceChildren(view);
}

function openItems() {
  find("input").oninput = search;
  find("input").onkeydown = ({ key, isComposing }) =>
    key === "Enter" && !isComposing && find(".results button")?.click();
  const wanted = new URLSearchParams(location.hash.slice(1));
  const named = items.find(({ warehouse, sku }) => warehouse === wanted.get("warehouse") && sku === wanted.get("sku"));
  const first = named ?? items[facts.firstItem];
  search();
  if (first) show(first);
}
