// The search and its list of items. The list is one stop for Tab, and the arrow keys move within it.

const FIRST_FOUND = 60;
let listed = FIRST_FOUND;

/** An item whose SKU was typed comes first, then those with the words just as typed, and then the largest. */
function found() {
  const typed = fold(find("#search").value.trim());
  const closeness = (item) => (typed ? (fold(item.sku) === typed) + item.words.includes(typed) : 0);
  return items
    .filter(matching(typed))
    .map((item) => [closeness(item), item.middle ?? -1, item])
    .sort((a, b) => b[0] - a[0] || b[1] - a[1])
    .map(([, , item]) => item);
}

function orderText(item) {
  return item.buy == null ? "No quantity" : item.buy ? `Order ${inUnits(item, item.buy, exact)}` : "Nothing to order";
}

function drawFinder() {
  const [all, chosen] = [found(), addressed().item];
  const links = all.slice(0, listed).map((item) => {
    const link = itemLink(
      "found",
      item,
      make("b", isolated(nameOf(item))),
      make("small", isolated(item.warehouse), ` · ${orderText(item)}`),
    );
    if (item.sku === chosen?.sku && item.warehouse === chosen.warehouse) link.ariaCurrent = "true";
    return withAttributes(link, { tabindex: -1 });
  });
  (links.find((link) => link.ariaCurrent) ?? links[0])?.removeAttribute("tabindex");
  fill(".results", links);
  say(".finder .count", (all.length > listed ? `The first ${exact(listed)} of ` : "") + counted(all.length, "item"));
  find(".finder .more").hidden = all.length <= listed;
}

function listMore() {
  const next = listed;
  listed += MORE_ROWS;
  keepingFocus(drawFinder);
  find(".results").children[next]?.focus();
}

function wireFinder() {
  const [search, results] = [find("#search"), find(".results")];
  search.oninput = () => {
    listed = FIRST_FOUND;
    drawFinder();
    results.scrollTop = 0;
  };
  search.onkeydown = (event) => {
    if (event.isComposing || !["Enter", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    results.firstChild?.[event.key === "Enter" ? "click" : "focus"]();
  };
  results.onkeydown = (event) => {
    const { nextSibling, previousSibling } = event.target;
    if (event.key === "Tab") {
      for (const link of results.children) link.tabIndex = link === event.target ? 0 : -1;
    } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      const next = event.key === "ArrowDown" ? nextSibling : (previousSibling ?? search);
      if (next) next.focus();
      else if (!find(".finder .more").hidden) listMore();
    }
  };
  find(".finder .more").onclick = listMore;
}
