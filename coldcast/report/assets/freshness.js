// Says how old the figures are and, on a served page, fetches newer ones and warns when there are none to be had.

const ASK_EVERY_MS = 2000;
const STATUS_PATIENCE_MS = 5000;
const PAGE_PATIENCE_MS = 120_000;
const NO_SERVER = "The page’s server does not answer.";
let word = {}; // the server's last word, with when it was heard by this machine's clock
let fetching = false;
let unfetched = false; // there are newer figures, and getting them failed

function showAge() {
  const days = facts.today ? Math.round((localToday() - seconds(facts.today)) / DAY) : 0;
  say(".aged", days > 0 ? `${counted(days, "day")} ago` : "");
  if (!facts.edition) return;
  const { as_of: asOf, age_s: ageThen, heard } = word;
  const age = asOf && `${timeText(asOf)}, ${duration(ageThen + (Date.now() - heard) / 1000)} ago`;
  const trouble = word.trouble || (unfetched ? "Newer figures could not be fetched." : "");
  const old = facts.today ? `These figures ${asOf ? `are from ${timeText(asOf)}` : "are of unknown age"}. ` : "";
  say(".as-of", age && facts.today ? `Figures as of ${age}` : "");
  say(".banner", trouble && old + trouble);
}

async function ask(path, patience) {
  return fetch(path, { cache: "no-store", signal: AbortSignal.timeout(patience) });
}

async function takeNewEdition() {
  const source = new DOMParser().parseFromString(await (await ask("./", PAGE_PATIENCE_MS)).text(), "text/html");
  const policy = (each) => each.querySelector("meta[http-equiv]").content; // it holds the digest of the scripts
  if (policy(source) !== policy(document)) return location.reload();
  const dated = facts.today;
  readEdition(source);
  await draw();
  say(".news", dated ? `Updated in place at ${timeText(facts.edition)}` : "");
}

async function check() {
  try {
    const answer = await (await ask("status", STATUS_PATIENCE_MS)).json();
    const shown = answer.edition === facts.edition;
    // The age that the server gives is that of its own edition.
    word = shown ? { ...answer, heard: Date.now() } : { ...word, trouble: answer.trouble };
    if (shown) unfetched = false;
    else if (!fetching && !document.hidden) renew();
  } catch {
    word.trouble = NO_SERVER;
  }
  showAge();
}

async function renew() {
  fetching = true;
  await takeNewEdition().then(
    () => (unfetched = false),
    () => (unfetched = true),
  );
  fetching = false;
  if (!unfetched) check();
}

function keepFresh() {
  const renewAge = facts.edition ? check : showAge;
  setInterval(renewAge, ASK_EVERY_MS);
  document.addEventListener("visibilitychange", renewAge);
  renewAge();
}
