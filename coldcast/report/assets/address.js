// The address names the view and the item, as in #items&warehouse=north&sku=mango, and the page follows it.

function addressed() {
  const words = new URLSearchParams(location.hash.slice(1));
  const item = words.has("sku") ? { warehouse: words.get("warehouse") ?? "", sku: words.get("sku") } : null;
  const usual = item ? "items" : facts.scores ? "record" : "orders";
  return { view: Object.keys(VIEWS).find((name) => words.has(name)) ?? usual, item };
}

function address(view, item) {
  return `#${view}${item ? `&${new URLSearchParams({ warehouse: item.warehouse, sku: item.sku })}` : ""}`;
}

/** `list` tells apart the links to one item. */
function itemLink(list, item, ...children) {
  const href = address("items", item);
  return keyed(`${list} ${href}`, withAttributes(make("a.to-item", children), { href }));
}

function viewLink(view, ...children) {
  return keyed(`to ${view}`, withAttributes(make("a", children), { href: address(view, addressed().item) }));
}

/** Puts the reader where they left this entry of the history, or else at what they asked for. */
async function arrive({ toItem, first = false }) {
  const left = history.state;
  await draw();
  const heading = (toItem && find("#items-view:not([hidden]) .item h2")) || find("h1");
  if (!first || toItem) (byKey(left?.focus) ?? heading).focus({ preventScroll: true });
  if (left) scrollTo(0, left.top);
  else if (NARROW.matches && heading.closest(".item")) heading.scrollIntoView();
  else scrollTo(0, 0);
}

function followAddress() {
  history.scrollRestoration = "manual";
  const note = (focus) => history.replaceState({ focus: focus?.dataset.key, top: scrollY }, "");
  addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    note(link);
    history[link.hash === location.hash ? "replaceState" : "pushState"](null, "", link.hash);
    arrive({ toItem: link.matches(".to-item") });
  });
  addEventListener("popstate", () => arrive({ toItem: true }));
  arrive({ toItem: addressed().item != null, first: true });
}
