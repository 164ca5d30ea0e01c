// The views of incidents, of one finding, and of the story of a job, machine or user.

const INCIDENTS_AT_A_TIME = 50;
const MOST_INCIDENTS = 5000;
const LINES_AT_FIRST = 40;
const RUNS_AT_FIRST = 15;
const TYPING_PAUSE_MS = 250;
const AGES_OFFERED = [["1d", "Last 24 hours"], ["3d", "Last 3 days"], ["7d", "Last 7 days"], ["30d", "Last 30 days"]];
const ACTORS = { owner: "For the owner to mend", site: "The site's to mend", unknown: "Whose to mend, the logs do not show", nobody: "No fault" };

const overview = { last: null, moved: null, detectors: new Set(), typing: 0 };

const sentence = (text) => prose(`${text.charAt(0).toUpperCase()}${text.slice(1)}.`);
const empty = (title, ...text) => h("div.empty", h("h2", title), h("p", text));
const crumbs = (...trail) => h("nav.crumbs", { "aria-label": "Where you are" }, link({}, "Incidents"), trail.filter(Boolean).map((step) => [h("span.dim", "/"), step]));

function unanswered({ error }) {
  if (!error) return h("p.waiting", "Loading…");
  return error.status > 0 && empty(error.status === 404 ? "Not found" : "No answer", sentence(error.message));
}

// An alert's link must outlive its cause, which more logs may refine, and its finding's state.
function lookFor(filters, most) {
  const ask = (change) => ({ answer: answers.ask("findings", { ...filters, ...change, limit: 0, incidents: most }), filters: { ...filters, ...change } });
  const first = ask({});
  if (first.answer.value?.incidents.length !== 0 || !(filters.detector || filters.search)) return first;
  const older = source.isLive && !filters.past;
  for (const change of [filters.cause && { cause: "" }, older && { past: true }, older && filters.cause && { cause: "", past: true }].filter(Boolean)) {
    const next = ask(change);
    if (next.answer.value?.incidents.length !== 0) return next;
  }
  return first;
}

function overviewView(query) {
  const { detector = "", cause = "", search = "", since = "", until = "" } = query;
  const state = ["open", "resolved"].includes(query.state) ? query.state : "all";
  const severity = Object.hasOwn(RANK, query.severity) ? query.severity : "";
  const most = Math.min(Math.max(parseInt(query.incidents) || 0, INCIDENTS_AT_A_TIME), MOST_INCIDENTS);
  const { answer, filters } = lookFor({ state, severity, detector, cause, search, since, until, past: Boolean(since || until) }, most);
  // While a new filter loads, the last list stays, so that the page does not jump.
  if (answer.value) overview.last = { report: answer.value, filters };
  if (!answer.value && answer.error) return [filterBar(query), unanswered(answer)];
  if (!overview.last) return unanswered(answer);
  const { report } = overview.last;
  const { incidents } = report;
  for (const incident of incidents) overview.detectors.add(incident.detector);
  const isFiltered = Boolean(detector || cause || search || severity || since || until || state !== "all");
  if (answer.value && incidents.length > 0 && !query.open) openIncident(incidents[0]);
  if (answer.value) overview.moved = followFindings(incidents);
  const listOf = (wanted, title) => {
    const some = incidents.filter((incident) => incident.state === wanted);
    return some.length > 0 && [
      h("h2.group", { key: title }, title),
      some.map((incident) => incidentCard(incident, overview.last.filters)),
    ];
  };
  const showMore = () => go({ ...here(), incidents: most * 2 }, { replace: true });
  return [
    totals(report, incidents, isFiltered),
    poolInBrief(),
    filterBar(query),
    answer.value && cause !== filters.cause && h("p.notice.info.remark",
      `No incident has the cause "${spaced(cause)}" now. A cause is refined as more logs arrive, so these are shown with any cause.`),
    isFiltered && report.unsearched > 0 && h("p.notice.warning.remark",
      `This file leaves out ${plural(report.unsearched, "finding")} that may fit too, so this list and its totals may be short.`),
    h("div.list", { "aria-busy": !answer.value && "true" }, listOf("open", "Open"), listOf("resolved", "Resolved")),
    !incidents.length && nothingFound(report, isFiltered),
    report.omitted_incidents > 0 && h("nav.pager",
      most < MOST_INCIDENTS && h("button", { onclick: showMore }, "Show more"),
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
  if (isFiltered) return empty(report.unsearched ? "Nothing that this file holds fits" : "No incident fits these filters", link({}, "Show all incidents"));
  if (report.missing_partitions.length) return empty("Nothing found so far", "Only a part of the pool could be asked.");
  if (!report.read_to && !report.counters.events) return empty("No logs have been read yet", "Findings appear here once logs arrive.");
  if (!report.all_clear) return h("div.empty.brief", h("h2", report.headline));
  return h("div.empty.well", h("h2", "Nothing wrong was found"), h("p", "Look up a job or a machine to see its story."));
}

function totals(report, incidents, isFiltered) {
  const open = incidents.filter((incident) => incident.state === "open");
  const severities = Object.keys(RANK).map((name) => [name, open.filter((i) => i.severity === name).length]).filter(([, n]) => n);
  const { completed = 0, without_status = 0, failed = 0, held = 0, removed = 0 } = report.jobs ?? {};
  const others = Object.entries({ failed, held, removed, "with no exit code": without_status }).filter(([, n]) => n);
  const tile = (label, value, note) => h("div.tile", h("dt", label), h("dd.value", value), h("dd.note", note));
  return h("dl.totals",
    tile(isFiltered ? "Open incidents that fit" : "Open incidents", number(open.length),
      severities.length ? severities.map(([name, n]) => h("span", h("i.dot", { class: name }), `${number(n)} ${name}`)) : `${number(incidents.length)} resolved`),
    tile("Open findings", number(sum(incidents, (i) => i.open)), `${number(sum(incidents, (i) => i.findings - i.open))} resolved`),
    tile("Run time lost", duration(sum(incidents, (i) => i.lost_seconds)), "in these incidents"),
    tile("Jobs that succeeded", `${number(completed - without_status)} of ${number(completed + failed + held + removed)}`,
      others.map(([how, n]) => `${number(n)} ${how}`).join(", ") || "in the whole pool"));
}

function filterBar(query) {
  const set = (change, options) => go({ ...here(), ...change }, options);
  const choice = (label, name, options, also = {}) =>
    h("select", { key: name, "aria-label": label, onchange: (event) => set({ [name]: event.target.value, ...also }) },
      options.map(([value, text]) => h("option", { value, selected: value === (query[name] ?? "") }, text)));
  const isSpanShown = Boolean(query.until) || opened.get("span");
  const detectors = [...new Set([...overview.detectors, query.detector].filter(Boolean))].sort();
  const oninput = ({ target }) => {
    clearTimeout(overview.typing);
    overview.typing = setTimeout(() => target.isConnected && set({ search: target.value }, { replace: Boolean(here().search) }), TYPING_PAUSE_MS);
  };
  return h("div.filters", { role: "group", "aria-label": "Filters" },
    h("div.segments", [["", "All"], ["open", "Open"], ["resolved", "Resolved"]].map(([state, text]) =>
      h("button", { "aria-pressed": String(state === (query.state ?? "")), onclick: () => set({ state }) }, text))),
    choice("Severity", "severity", [["", "Any severity"], ["warning", "Warning or worse"], ["critical", "Critical"]]),
    choice("Detector", "detector", [["", "Any detector"], ...detectors.map((name) => [name, titled(name)])], { cause: "", open: "" }),
    choice("Time", "since", [["", source.isLive ? "Recent" : "Any time"], ...(source.isLive ? AGES_OFFERED : []),
      ...(query.since && !AGES_OFFERED.some(([age]) => age === query.since) ? [[query.since, `Since ${query.since.replace("T", " ")}`]] : [])], { until: "" }),
    query.cause && h("button.chip", { onclick: () => set({ cause: "" }), title: "Remove this filter" }, `Cause: ${spaced(query.cause)} ×`),
    h("input", { type: "search", "aria-label": "Filter", placeholder: "Filter by job, machine, owner or cause", value: query.search ?? "", oninput }),
    disclosure("span", "span", { open: isSpanShown, toggle: () => opened.set("span", !isSpanShown) }, "Dates", () =>
      [["since", "From"], ["until", "To"]].map(([name, label]) => h("label", `${label} (UTC) `,
        h("input", { type: "datetime-local", value: /^\d{4}-\d\d-\d\dT\d\d:\d\d/.exec(query[name])?.[0] ?? "", onchange: ({ target }) => set({ [name]: target.value }) })))));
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
  const { since = "", until = "" } = here();
  const answer = answers.ask("stories", kind, name, { since, until });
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
  const slots = story.slots.map((s) => [s.name, `${s.state}/${s.activity}`, when(s.since), s.job && link(storyQuery(s), s.job)]);
  const jobRuns = story.job_runs.map(({ run, ...of }) => [
    when(run.started), link(storyQuery(of), of.job), of.owner && userLink(of.owner), duration(run.seconds),
    [h("i.dot", { class: run.exit_code || run.signal ? "bad" : toneOf(run.outcome) }), run.ending],
  ]);
  const setbacks = [...Map.groupBy(story.setbacks, (setback) => setback.who)].map(([who, some]) =>
    block(ACTORS[who], some.map(({ summary, advice }) => h("p.advice", summary, advice && [" ", h("b", "What to do: "), prose(advice)]))));
  return h("section.story", { key },
    h("article.card.single",
      h("header",
        h("h2.title", h("strong.large", job ? `Job ${job}` : machine ?? story.owner), story.state && h("span.tag", story.state)),
        h("span.figures", job && story.owner && userLink(story.owner), named(schedd) && h("span", schedd)),
        h("p.told", prose(story.summary.join(" ")))),
      h("div.body", machine && machineActions(story), setbacks, drawing,
        latest("Runs", runs, RUNS_AT_FIRST, table("#", "Started (UTC)", "Slot", "Ran for", "Ending")),
        latest("Absences", absences, RUNS_AT_FIRST, table("Dropped (UTC)", "Returned", "Ads", "Daemons")),
        latest("Jobs that ran here", jobRuns, RUNS_AT_FIRST, table("Started (UTC)", "Job", "Owner", "Ran for", "Ending")),
        latest("Slots", slots, RUNS_AT_FIRST, table("Slot", "State", "Since (UTC)", "Job")))),
    story.findings.map((finding) => findingCard(finding, { drawn: false })),
    story.timeline.length > 0 && h("article.card.lines", h("div.body", latest("Log lines", story.timeline, LINES_AT_FIRST, quotes))));
}

const table = (...titles) => (rows) => h("div.scroller", h("table",
  h("thead", h("tr", titles.map((title) => h("th", { scope: "col" }, title)))),
  h("tbody", rows.map((cells) => h("tr", cells.map((cell, n) => h("td", { "data-title": titles[n] }, h("span", cell))))))));
