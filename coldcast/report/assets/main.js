// The frame around the views, and the start of the page.

// A view's function may wait for data, and then gives the function that redraws it.
const VIEWS = {
  orders: ["Orders to place", () => drawOrders],
  attention: ["Needs attention", () => drawAttention],
  items: ["Items", prepareItems],
  totals: ["Totals", () => drawTotals],
  record: ["Track record", () => drawRecord],
  data: ["Data and model", () => drawData],
};
let drawings = 0;

async function draw() {
  const turn = ++drawings;
  const [title, prepare] = VIEWS[addressed().view];
  const drawView = await prepare();
  if (turn !== drawings) return;
  keepingPlace(() => {
    drawFrame(title);
    if (facts.today) drawView();
  });
}

function drawFrame(title) {
  const { view, item } = addressed();
  for (const link of findAll("nav a")) {
    link.href = address(link.dataset.key, item);
    link.ariaCurrent = link.dataset.key === view ? "page" : null;
    find(`#${link.dataset.key}-view`).hidden = link.dataset.key !== view || !facts.today;
  }
  const heading = facts.today ? title : "No data yet";
  document.title = `${heading} · coldcast`;
  say("h1", heading);
  say("nav .tally", facts.exceptions.kind.length ? exact(facts.exceptions.kind.length) : "");
  const waiting = facts.edition ? "The plan will appear here by itself." : "No orders or stock readings were given.";
  say(".dateline .day", facts.today ? `Plan for ${longDateText(facts.today)}` : waiting);
  say(".dateline .reach", facts.today ? reach() : "");
  showAge();
}

function reach() {
  const latest = (column) =>
    facts.warehouses[column]
      .filter(Boolean)
      .map(seconds)
      .sort((a, b) => b - a)[0];
  const [sale, reading] = [latest("last_order"), latest("last_reading")];
  return joined(
    `${counted(items.length, "item")} in ${counted(facts.warehouses.warehouse.length, "warehouse")}`,
    sale ? `last sale ${dayText(sale)}` : "no recent sales",
    reading ? `stock read ${timeText(reading)}` : "no recent stock reading",
    facts.pinned && "model pinned",
  );
}

readEdition(document);
new ResizeObserver(() => {
  document.documentElement.style.setProperty("--header", `${find("header").offsetHeight}px`);
}).observe(find("header"));
for (const query of [DARK, NARROW]) query.onchange = draw;
wireOrders();
wireFinder();
wireTotals();
followAddress();
keepFresh();
