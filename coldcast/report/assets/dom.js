// How elements are made and replaced. Users' text only ever becomes text nodes and attribute values.

const find = (selector) => document.querySelector(selector);
const findAll = (selector) => [...document.querySelectorAll(selector)];
const present = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
const NARROW = matchMedia("(max-width: 760px)");

/** `kind` is a tag with any classes, as in "p.quiet". Children that are null, false or empty are left out. */
function make(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  element.append(...present(children));
  return element;
}

function withAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const fill = (selector, ...children) => find(selector).replaceChildren(...present(children));

/** Leaves the same words alone, since a screen reader speaks a live region at every change. */
function say(selector, text) {
  if (find(selector).textContent !== text) find(selector).textContent = text;
}

/** A key names an element across redraws, so that it can be given back its focus and its scroll. */
const keyed = (key, element) => withAttributes(element, { "data-key": key });
const byKey = (key) => (key ? find(`[data-key="${CSS.escape(key)}"]`) : null);

/** What the reader is looking at: the focus if it is on the screen, and else the first link or chart that is. */
function landmark() {
  const onScreen = (element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return bottom > find("header").offsetHeight && top < innerHeight;
  };
  const marks = findAll("main :is(a, h2, .chart)[data-key]:not(.finder *)");
  return [...marks.filter((each) => each === document.activeElement), ...marks].find(onScreen);
}

function keepingFocus(redraw) {
  const [focused, top] = [document.activeElement?.dataset.key, scrollY];
  const boxes = findAll(".scroll").map((box) => [box.dataset.key, box.scrollLeft, box.scrollTop]);
  redraw();
  for (const [key, ...place] of boxes) byKey(key)?.scrollTo(...place);
  byKey(focused)?.focus({ preventScroll: true });
  scrollTo(0, top);
}

/** Also holds what the reader is looking at still, though what is above it may grow or shrink. */
function keepingPlace(redraw) {
  const mark = scrollY ? landmark() : null;
  const top = mark?.getBoundingClientRect().top;
  keepingFocus(redraw);
  const again = byKey(mark?.dataset.key);
  if (again?.offsetParent) scrollBy(0, again.getBoundingClientRect().top - top);
}

function button(key, text, onclick, kind = "button") {
  return Object.assign(keyed(key, make(kind, text)), { type: "button", onclick });
}

/** Keeps the choice, even one that is no longer among `values`. */
function offer(selector, everything, values) {
  const select = find(selector);
  const chosen = select.value;
  const offered = ["", ...[...new Set([...values, chosen].filter(Boolean))].sort(byText)];
  if (JSON.stringify(offered) === JSON.stringify([...select.options].map((option) => option.value))) return;
  select.replaceChildren(...offered.map((value) => new Option(value || everything, value, false, value === chosen)));
}

const card = (title, ...children) => make("div.card", make("h2", title), children);
const quiet = (...children) => make("p.quiet", children);
const figures = (...each) => make("div.figures", each);

function figure(label, value, below = [], kind = "div.figure") {
  const notes = present([below]).map((text) => make("small", text));
  return make(kind, make("small", label), make("b", value), notes);
}
