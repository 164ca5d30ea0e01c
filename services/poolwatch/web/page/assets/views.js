// The three views: incidents, one finding, and the story of a job or machine.

const INCIDENTS_AT_A_TIME = 50;
const MOST_INCIDENTS = 5000;
const LINES_AT_FIRST = 40;
const RUNS_AT_FIRST = 15;
const TYPING_PAUSE_MS = 250;

const overview = { incidents: INCIDENTS_AT_A_TIME, last: null, greeted: new Set(), detectors: new Set(), typing: 0 };

const sentence = (text) => prose(`${text.charAt(0).toUpperCase()}${text.slice(1)}.`);
const empty = (title, ...text) => h("div.empty", h("h2", title), h("p", text));
const crumbs = (...trail) => h("nav.crumbs", { "aria-label": "Where you are" }, link({}, "Incidents"), trail.filter(Boolean).map((step) => [h("span.dim", "/"), step]));

function unanswered({ error }) {
  if (!error) return h("p.waiting", "Loading…");
  return error.status > 0 && empty(error.status === 404 ? "Not found" : "No answer", sentence(error.message));
}

function overviewView(query) {
  const { detector = "", cause = "", search = "" } = query;
  const state = ["open", "resolved"].includes(query.state) ? query.state : "all";
  const filters = { state, detector, cause, search };
  const answer = answers.ask("findings", { ...filters, limit: 0, incidents: overview.incidents });
  // While a new filter loads, the last list stays, so that the page does not jump.
  if (answer.value) overview.last = { report: answer.value, filters };
  if (!overview.last || (!answer.value && answer.error)) return [overview.last && filterBar(query), unanswered(answer)];
  const { report } = overview.last;
  // Impact can make an incident worse than any of its findings, which the API's filter goes by.
  const incidents = report.incidents.filter((i) => RANK[i.severity] <= (RANK[query.severity] ?? RANK.info));
  for (const incident of report.incidents) overview.detectors.add(incident.detector);
  const isFiltered = Boolean(detector || cause || search || query.severity || state !== "all");
  const greeting = `${detector} ${cause}`;
  const opensFirst = answer.value && incidents.length > 0 && !overview.greeted.has(greeting) && overview.greeted.add(greeting);
  const listOf = (wanted, title) => {
    const some = incidents.filter((incident) => incident.state === wanted);
    return some.length > 0 && [
      h("h2.group", { key: title }, title),
      some.map((incident) => incidentCard(incident, overview.last.filters, opensFirst && incident === incidents[0])),
    ];
  };
  const showMore = () => {
    overview.incidents = Math.min(overview.incidents * 2, MOST_INCIDENTS);
    render();
  };
  return [
    totals(report, incidents, isFiltered),
    (isFiltered || incidents.length > 0) && filterBar(query),
    h("div.list", { "aria-busy": !answer.value && "true" }, listOf("open", "Open"), listOf("resolved", "Resolved")),
    !incidents.length && nothingFound(report, isFiltered),
    report.omitted_incidents > 0 && h("nav.pager",
      overview.incidents < MOST_INCIDENTS && h("button", { onclick: showMore }, "Show more"),
      h("span.range", `${plural(report.omitted_incidents, "lesser incident")} not shown, and not in the totals above`)),
    !isFiltered && idleJobs(report.waiting),
    (report.observations ?? []).map(observationCard),
    !isFiltered && jobTally(report.jobs),
    report.input && h("footer", report.input.notes.map((note) => h("p", prose(note)))),
  ];
}

const observationCard = ({ topic, summary, advice, evidence }, key) => h("section.card.lines", { key }, h("div.body",
  block(`Seen: ${spaced(topic)}`, h("p", prose(summary))), adviceBlock(advice), evidence.length > 0 && quotes(evidence)));

function nothingFound(report, isFiltered) {
  if (isFiltered) return empty("No incident fits these filters", link({}, "Show all incidents"));
  if (report.missing_partitions.length) return empty("Nothing found so far", "Only a part of the pool could be asked.");
  if (!report.read_to && !report.counters.events) return empty("No logs have been read yet", "Findings appear here once logs arrive.");
  if (!report.all_clear) return h("div.empty.brief", h("h2", report.headline));
  return h("div.empty.well", h("h2", "Nothing wrong was found"), h("p", "Look up a job or a machine to see its story."));
}

function totals(report, incidents, isFiltered) {
  const open = incidents.filter((incident) => incident.state === "open");
  const severities = Object.keys(RANK).map((name) => [name, open.filter((i) => i.severity === name).length]).filter(([, n]) => n);
  const runs = report.counters.runs_ended ?? {};
  const ended = sum(Object.values(runs), (n) => n);
  const tile = (label, value, note) => h("div.tile", h("dt", label), h("dd.value", value), h("dd.note", note));
  return h("dl.totals",
    tile(isFiltered ? "Open incidents that fit" : "Open incidents", number(open.length),
      severities.length ? severities.map(([name, n]) => h("span", h("i.dot", { class: name }), `${number(n)} ${name}`)) : `${number(incidents.length)} resolved`),
    tile("Open findings", number(sum(incidents, (i) => i.open)), `${number(sum(incidents, (i) => i.findings - i.open))} resolved`),
    tile("Run time lost", duration(sum(incidents, (i) => i.lost_seconds)), "in these incidents"),
    tile("Runs completed", ended ? `${Math.floor((100 * (runs.completed ?? 0)) / ended)}%` : "–", `of ${number(ended)} that ended in the pool`));
}

function filterBar(query) {
  const set = (change, options) => go({ ...here(), ...change }, options);
  const choice = (label, name, options, also = {}) =>
    h("select", { key: name, "aria-label": label, onchange: (event) => set({ [name]: event.target.value, ...also }) },
      options.map(([value, text]) => h("option", { value, selected: value === (query[name] ?? "") }, text)));
  const detectors = [...new Set([...overview.detectors, query.detector].filter(Boolean))].sort();
  const oninput = ({ target }) => {
    clearTimeout(overview.typing);
    overview.typing = setTimeout(() => target.isConnected && set({ search: target.value }, { replace: true }), TYPING_PAUSE_MS);
  };
  return h("div.filters", { role: "group", "aria-label": "Filters" },
    h("div.segments", [["", "All"], ["open", "Open"], ["resolved", "Resolved"]].map(([state, text]) =>
      h("button", { "aria-pressed": String(state === (query.state ?? "")), onclick: () => set({ state }) }, text))),
    choice("Severity", "severity", [["", "Any severity"], ["warning", "Warning or worse"], ["critical", "Critical"]]),
    choice("Detector", "detector", [["", "Any detector"], ...detectors.map((name) => [name, titled(name)])], { cause: "" }),
    query.cause && h("button.chip", { onclick: () => set({ cause: "" }), title: "Remove this filter" }, `Cause: ${spaced(query.cause)} ×`),
    h("input", { type: "search", "aria-label": "Filter", placeholder: "Filter by job, machine, owner or cause", value: query.search ?? "", oninput }));
}

function findingView(id) {
  const answer = findingById(id);
  const [finding] = answer.value?.findings ?? [];
  if (!answer.value) return [crumbs(), unanswered(answer)];
  if (!finding) {
    const why = answer.value.missing_partitions.length ? "It may be with a worker that did not answer."
      : source.isLive ? "It was resolved a while ago, or later evidence withdrew it." : "This file does not hold it.";
    return [crumbs(), empty("No such finding", why)];
  }
  const { detector, cause } = finding;
  return [crumbs(link({ detector, cause }, titled(detector)), h("span", subjectName(finding))), findingCard(finding)];
}

function storyView(kind, name) {
  const answer = answers.ask("stories", kind, name);
  return [crumbs(h("span", `${titled(kind)} ${name}`)), answer.value ? answer.value.stories.map(storySection) : unanswered(answer)];
}

function storySection(story) {
  const { job, schedd, machine } = story.subject;
  const key = Object.values(story.subject).join("@");
  const drawing = timeline(story, story.runs.length || story.absences.length ? [] : story.timeline);
  const latest = (what, items, few, draw) => {
    const isCut = items.length > few && !opened.get(`${what} ${key}`);
    const showAll = () => {
      opened.set(`${what} ${key}`, true);
      render();
    };
    return items.length > 0 && block(what,
      isCut && h("nav.pager", h("button", { onclick: showAll }, `Show ${number(items.length - few)} earlier`)),
      draw(isCut ? items.slice(-few) : items));
  };
  const runs = story.runs.map((run, n) => [
    number(story.earlier_runs + n + 1), when(run.started), [run.slot && `${run.slot}@`, run.machine && machineLink(run.machine)],
    duration(run.seconds), [h("i.dot", { class: toneOf(run.outcome) }), run.ending, run.reason && h("span.dim", `: ${run.reason}`)],
  ]);
  const absences = story.absences.map((a) => [when(a.since), a.until ? when(a.until) : "still missing", number(a.ads), a.daemons.join(", ")]);
  const slots = story.slots.map((s) => [s.name, `${s.state}/${s.activity}`, when(s.since), s.job && link({ job: s.job }, s.job)]);
  return h("section.story", { key },
    h("article.card.single",
      h("header",
        h("h2.title", h("strong.large", job ? `Job ${job}` : machine), story.state && h("span.tag", story.state)),
        h("span.figures", story.owner && h("span", story.owner), named(schedd) && h("span", schedd)),
        h("p.told", prose(story.summary.join(" ")))),
      h("div.body", drawing,
        latest("Runs", runs, RUNS_AT_FIRST, table("#", "Started (UTC)", "Slot", "Ran for", "Ending")),
        latest("Absences", absences, RUNS_AT_FIRST, table("Dropped (UTC)", "Returned", "Ads", "Daemons")),
        latest("Slots", slots, RUNS_AT_FIRST, table("Slot", "State", "Since (UTC)", "Job")))),
    story.findings.map((finding) => findingCard(finding, { drawn: false })),
    story.timeline.length > 0 && h("article.card.lines", h("div.body", latest("Log lines", story.timeline, LINES_AT_FIRST, quotes))));
}

const table = (...titles) => (rows) => h("div.scroller", h("table",
  h("thead", h("tr", titles.map((title) => h("th", { scope: "col" }, title)))),
  h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))))));
