// The frame around the views, and the loop that keeps them fresh.

const REFRESH_MS = 10000;
const THEMES = ["auto", "light", "dark"];

const embedded = document.getElementById("data");
const source = embedded ? fileSource(JSON.parse(embedded.textContent)) : apiSource();
const answers = answerCache(source, render);
const theme = remembered("localStorage", "poolwatch theme");
const known = { report: null, loaded: null };
// Where the reader was in the view that they have come back to, until it has loaded.
let returningTo = history.state?.scrolled;

function view() {
  const query = here();
  // Another view knows neither the pool's name nor how far its logs have been read.
  const askAboutPool = () => answers.ask("findings", { id: "-", limit: 0, incidents: 0 });
  if (query.finding) return findingView(query.finding);
  if (query.view === "pool") return askAboutPool() && poolView(query);
  if (query.view === "silences") return askAboutPool() && silencesView(query);
  for (const kind of ["job", "machine", "user"]) {
    if (query[kind]) return askAboutPool() && storyView(kind, query[kind]);
  }
  return overviewView(query);
}

function render() {
  const content = view();
  const used = answers.settle();
  const newest = used.filter((a) => a.value?.pool).sort((a, b) => b.loaded - a.loaded)[0];
  if (newest) Object.assign(known, { report: newest.value, loaded: newest.loaded });
  const isLocked = used.some(({ error }) => error?.status === 401);
  const failure = used.find(({ error }) => error && !error.status)?.error
    ?? used.find(({ error, value }) => error && value && !isLocked)?.error;
  const focused = document.activeElement;
  // At the very top, a new incident must come into sight, and may push the others down.
  const anchor = overview.moved ?? (scrollY > 0 && [...document.querySelectorAll(".incident[open]")].find((card) => card.getBoundingClientRect().bottom > 0));
  const top = anchor && anchor.getBoundingClientRect().top;
  overview.moved = null;
  document.documentElement.dataset.theme = theme.get();
  document.title = [failure && "Offline", here().job ?? here().machine ?? here().user, known.report?.pool, "poolwatch"].filter(Boolean).join(" · ");
  morphChildren(document.getElementById("app"), h("div",
    masthead(failure, isLocked),
    h("main", { tabindex: -1 },
      h("div.notices", { role: "status" }, !isLocked && notices(failure, used)),
      isLocked ? tokenForm() : content)));
  if (returningTo !== undefined) scrollTo(0, returningTo);
  else if (anchor?.isConnected && top < innerHeight) scrollBy(0, anchor.getBoundingClientRect().top - top);
  if (!used.some(({ isLoading }) => isLoading)) returningTo = undefined;
  // Moving an element, as when incidents change places, takes its focus away.
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  if (isLocked && document.activeElement === document.body) document.querySelector(".unlock input").focus();
}

function masthead(failure, isLocked) {
  const { report, loaded } = known;
  const current = THEMES.includes(theme.get()) ? theme.get() : "auto";
  const nextTheme = () => {
    theme.set(THEMES[(THEMES.indexOf(current) + 1) % THEMES.length]);
    render();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    const name = event.target.elements.name.value.trim();
    const isJob = /^\(?\d+(\.\d+){0,2}\)?(@.+)?$|#\d+\.\d+#/.test(name);
    event.target.reset();
    if (name) visit({ [isJob ? "job" : "machine"]: name });
  };
  return h("header.masthead", h("div.inner",
    h("h1", link({}, h("img", { src: document.querySelector("link[rel=icon]").href, alt: "" }), "poolwatch")),
    report && h("span.pool", { title: "The pool" }, report.pool),
    h("span.status", { title: source.isLive && loaded && `Refreshed at ${clock(loaded)} UTC` },
      source.isLive && report && h("i.dot", { class: failure || isLocked ? "critical" : "good" }),
      report?.read_to && `Logs read to ${when(report.read_to)} UTC`),
    link({ view: "pool" }, "Machines"),
    source.isLive && link({ view: "silences" }, "Silences"),
    h("form.lookup", { role: "search", onsubmit },
      h("input", { name: "name", type: "search", placeholder: "Look up a job or machine", "aria-label": "Look up a job or machine", autocomplete: "off", spellcheck: "false" }),
      h("kbd", { "aria-hidden": "true" }, "/")),
    h("button.theme", { onclick: nextTheme, "aria-label": `Theme: ${current}`, title: `Theme: ${current}` }, h("i", { class: current }))));
}

function notices(failure, used) {
  const missing = [...new Set(used.flatMap(({ value }) => value?.missing_partitions ?? []))];
  const blind = [...new Set(used.flatMap(({ value }) => value?.blind_spots ?? []))];
  const names = missing.slice(0, 8).join(", ") + (missing.length > 8 ? ` and ${missing.length - 8} more` : "");
  return [
    failure && h("p.notice.critical", h("b", failure.status ? "This could not be refreshed. " : "poolwatch cannot be reached. "),
      failure.message && [failure.status ? sentence(failure.message) : failure.message, " "],
      known.loaded && `What you see is from ${when(known.loaded)} UTC. `, "The page keeps trying."),
    missing.length > 0 && h("p.notice.warning", h("b", "This is not the whole pool. "),
      `No worker answered for ${plural(missing.length, "partition")} (${names}), so findings may be missing and counts too low.`),
    source.isLive && blind.length > 0 && h("p.notice.warning", h("b", "Trouble may go unseen. "), blind.join(" ")),
    changeNotice(),
    source.leftOut && h("p.notice.info", prose(source.leftOut)),
  ];
}

function tokenForm() {
  const onsubmit = (event) => {
    event.preventDefault();
    source.token.set(event.target.elements.token.value.trim());
    answers.refresh();
  };
  return h("form.unlock.card", { onsubmit },
    h("h2", "This poolwatch needs its token"),
    h("p", "It is the setting ", h("code", "api.token"), ". This tab keeps it until it is closed."),
    h("div.row", h("input", { name: "token", type: "password", "aria-label": "Token", autocomplete: "current-password", required: true }), h("button", "Continue")),
    source.token.get() && h("p.refused", { role: "alert" }, "That token was refused."));
}

// The pause starts when the answers are in, so that a slow service is not asked faster than it answers.
async function keepFresh() {
  if (!document.hidden) await answers.refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

history.scrollRestoration = "manual";
addEventListener("scrollend", () => returningTo === undefined && history.replaceState({ scrolled: scrollY }, ""));
addEventListener("popstate", () => {
  returningTo = history.state?.scrolled ?? 0;
  // A filter that is being typed keeps its text through a refresh, but not through Back.
  document.querySelector(".filters input:focus")?.blur();
  render();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.target.matches("input, select")) return;
  event.preventDefault();
  document.querySelector(".lookup input").focus();
});
document.getElementById("app").replaceChildren();
render();
if (source.isLive) {
  document.addEventListener("visibilitychange", () => document.hidden || answers.refresh());
  setTimeout(keepFresh, REFRESH_MS);
}
