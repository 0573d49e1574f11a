// Says how old the figures are and, on a served page, fetches newer ones and warns when there are none to be had.

const ASK_EVERY_MS = 2000;
const STATUS_PATIENCE_MS = 5000;
const PAGE_PATIENCE_MS = 120_000;
const NEWS_MS = 20_000;
const NO_SERVER = "The page’s server does not answer.";
let word = {}; // the server's last word, with when it was heard by this machine's clock
let renewal = null; // the fetch of a newer edition, while one is under way
let renewedAt = 0;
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
  say(".news", !trouble && Date.now() - renewedAt < NEWS_MS ? "New figures have come in" : "");
  say(".banner", trouble && old + trouble);
}

const ask = (path, patience) => fetch(path, { cache: "no-store", signal: AbortSignal.timeout(patience) });

/** `answer` told of an edition that is no newer than the one fetched, so its age errs on the safe side. */
async function renew(answer) {
  const source = new DOMParser().parseFromString(await (await ask("./", PAGE_PATIENCE_MS)).text(), "text/html");
  const policy = (each) => each.querySelector("meta[http-equiv]").content; // it holds the digest of the scripts
  if (policy(source) !== policy(document)) return location.reload();
  renewedAt = facts.today ? Date.now() : 0;
  readEdition(source);
  [word, unfetched] = [{ ...answer, trouble: word.trouble }, false];
  await draw();
}

async function check() {
  try {
    const answer = { ...(await (await ask("status", STATUS_PATIENCE_MS)).json()), heard: Date.now() };
    const shown = answer.edition === facts.edition;
    word = shown ? answer : { ...word, trouble: answer.trouble }; // the age that it gives is that of its own edition
    if (!shown && !document.hidden) {
      renewal ??= renew(answer)
        .catch(() => (unfetched = true))
        .finally(() => (renewal = null));
    }
  } catch {
    word.trouble = NO_SERVER;
  }
  showAge();
}

function keepFresh() {
  const renewAge = facts.edition ? check : showAge;
  setInterval(renewAge, ASK_EVERY_MS);
  document.addEventListener("visibilitychange", renewAge);
  renewAge();
}
