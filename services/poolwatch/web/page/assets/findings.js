// Incidents, findings and their evidence.

const PAGE_SIZE = 25;
const STAMP = /^(\d{3} \([\d.]+\) )?[\d/-]+[ T][\d:.]+Z? /;
const ADDRESS_TAIL = /(\?(?:addrs|alias|sock|CCBID)=[^\s<>]{1,999})(?=>)/;
const CONFIDENCE = {
  confirmed: "a log line says so",
  likely: "inferred from the logs",
  unknown: "the logs do not say",
};

// In the URL, an open incident is `i.INCIDENT.FINDING`, an open finding `f.FINDING`, and a place in
// an incident's findings `p.INCIDENT.OFFSET`.
const keysOf = (...start) => opened.keys().map((key) => key.split(".")).filter((parts) => start.every((part, n) => parts[n] === part));
const isKeyOf = (...start) => (key) => key.startsWith(`${start.join(".")}.`);

function openIncident({ id, examples: [worst], findings }) {
  opened.replace(isKeyOf("i", id), [`i.${id}.${worst.id}`, ...(findings > 1 ? [`f.${worst.id}`] : [])]);
}

// A refined cause moves a finding to another incident. What was open goes with it, and is returned.
function followFindings(incidents) {
  let moved = null;
  for (const [, was, finding] of keysOf("i")) {
    const old = incidents.find((i) => i.id === was);
    const now = incidents.find((i) => i.examples.some((f) => f.id === finding))?.id ??
      (!old && finding && findingById(finding).value?.findings[0]?.incident);
    if (!now || now === was) continue;
    opened.replace(isKeyOf("i", was), [`i.${now}.${finding}`, ...(old ? [`i.${was}.${old.examples[0].id}`] : [])]);
    const cards = [...document.querySelectorAll(".incident")];
    const [from, to] = [was, now].map((id) => cards.find((card) => card.key === id));
    if (to) to.key = was;
    if (from) [from.key, moved] = [now, from];
  }
  return moved;
}

// `body` runs only when open, so that a closed row loads nothing.
function disclosure(name, key, { open, toggle }, heading, body) {
  const onclick = (event) => {
    event.preventDefault();
    toggle();
    render();
  };
  return h(`details.${name}`, { key, open }, h("summary", { onclick }, heading), open && body());
}

const badge = (severity) => h("span.badge", { class: severity }, severity);
const diagnosis = ({ detector, cause }) =>
  h("span.diagnosis", h("strong", titled(detector)), h("span.cause", cause === "unknown" ? "cause unknown" : spaced(cause)));
const block = (title, ...content) => h("section.block", { key: title }, h("h3", title), content);
const adviceBlock = (advice) => advice && block("What to do",
  advice.split(/ (?=This pool has |Silenced: )/).map((part) => h("p.advice", prose(part))));
const stepsBlock = (steps) => steps?.length > 0 && block("Steps", h("ol.steps", steps.map((step) => h("li",
  step.why && [prose(step.why), " "], "On ", h("b", step.host),
  step.manual ? [": ", prose(step.manual)] : [
    step.command ? ", run:" : ", add to the end of the configuration:", h("pre", step.command ?? step.config)]))));
const findingById = (id) => answers.ask("findings", { state: "all", id, limit: 1, incidents: 0 });

function quotes(lines) {
  return h("ol.quotes", lines.map((line) => h("li",
    h("time", { title: `${when(line.time)} UTC` }, clock(line.time)),
    h("span.origin", { title: `${line.host}: ${line.file}, at byte ${number(line.offset)}` },
      h("b", shortHost(line.host)), ` ${line.file}`),
    h("samp", eased(line.text.trimEnd())))));
}

// Dims the line's own time stamp, and folds the long tail of each address into a tooltip.
function eased(text) {
  const [stamp = ""] = STAMP.exec(text) ?? [];
  const parts = text.slice(stamp.length).split(ADDRESS_TAIL);
  return [h("span.stamp", stamp), parts.map((part, n) => (n % 2 ? h("span.stamp", { title: part }, "?…") : part))];
}

function causedBy(ids) {
  const causes = ids.slice(0, 3).flatMap((id) => findingById(id).value?.findings ?? []);
  return causes.length > 0 && h("p.caused", h("b", "Caused by"),
    causes.map((f) => link({ finding: f.id }, `${titled(f.detector)} on ${subjectName(f)}`)),
    ids.length > 3 && h("span", `and ${ids.length - 3} more`));
}

function drawnFinding(finding) {
  const query = storyQuery(finding.subject);
  const { value, error } = query ? answers.ask("stories", ...Object.entries(query)[0]) : { error: true };
  if (!value && !error) return block("Timeline", h("p.waiting", "Loading…"));
  const story = value?.stories.find((s) => s.findings.some((f) => f.id === finding.id));
  const drawing = timeline(story, finding.evidence);
  return drawing && block(story?.runs.length ? "Runs" : story?.absences.length ? "Absences" : "Timeline", drawing);
}

// `said` has what the incident around it shows already.
function findingBody(finding, { said = {}, drawn = true } = {}) {
  const query = storyQuery(finding.subject);
  return h("div.body",
    !said.causes && causedBy(finding.caused_by),
    finding.quiet && block(`Quiet since ${when(finding.quiet.since)}`, h("p", finding.quiet.evidence)),
    finding.advice !== said.advice && adviceBlock(finding.advice),
    stepsBlock(finding.steps),
    drawn && drawnFinding(finding),
    finding.evidence.length > 0 && block("Evidence", quotes(finding.evidence)),
    h("p.footnote",
      h("span", "Cause: ", h("b", spaced(finding.cause)),
        finding.confidence !== "unknown" && `, ${finding.confidence}`, ` (${CONFIDENCE[finding.confidence]})`),
      h("span", period(finding.first_seen, finding.last_seen)),
      h("span.actions",
        query && drawn && link(query, `Whole story of ${query.job ? "the job" : "the machine"}`),
        finding.state === "open" && !finding.silenced && silenceLink(finding),
        here().finding !== finding.id && link({ finding: finding.id }, "Link to this finding"))));
}

function findingRow(finding, incident) {
  const { subject, owner, count, lost_seconds, state, silenced } = finding;
  const heading = [
    h("span.subject", h("i.dot", { class: state === "open" ? finding.severity : "over" }), subjectName(finding)),
    h("span.detail", [owner, subject.schedd && shortHost(subject.schedd), state === "resolved" && state, silenced && "silenced"].filter(Boolean).join(" · ")),
    h("span.figure", incident.unit && plural(count, incident.unit)),
    h("span.figure", lost_seconds >= 1 && `${duration(lost_seconds)} lost`),
    h("time.figure", when(finding.last_seen)),
  ];
  const body = () => [h("p.told", withIdleSlots(finding)), findingBody(finding, { said: { advice: incident.advice } })];
  const open = opened.get(`f.${finding.id}`);
  return disclosure("finding", finding.id, { open, toggle: () => opened.set(`f.${finding.id}`, !open) }, heading, body);
}

// One key for both titles, so that the button which was pressed keeps the focus.
const members = (title, ...content) => Object.assign(block(title, content), { key: "members" });

function memberList(incident, filters) {
  const [offset] = keysOf("p", incident.id).map(([, , at]) => Math.max(parseInt(at) || 0, 0));
  const turnTo = (to) => () => {
    opened.replace(isKeyOf("p", incident.id), [`p.${incident.id}.${to}`]);
    render();
  };
  if (offset === undefined) {
    // One that is open stays, though worse ones have pushed it out of the examples.
    const kept = keysOf("f")
      .filter(([, id]) => !incident.examples.some((f) => f.id === id))
      .flatMap(([, id]) => findingById(id).value?.findings ?? [])
      .filter((f) => f.incident === incident.id);
    const more = incident.findings > incident.examples.length;
    return members(more ? "Worst findings" : "Findings",
      h("div.rows", [...incident.examples, ...kept].map((f) => findingRow(f, incident))),
      more && h("nav.pager", h("button", { key: "next", onclick: turnTo(0) }, `List all ${number(incident.findings)}`)));
  }
  const query = { ...filters, severity: "", incident: incident.id, incidents: 0, offset, limit: PAGE_SIZE };
  const page = answers.ask("findings", query).value;
  const total = page?.total ?? incident.findings;
  const end = Math.min(offset + PAGE_SIZE, total);
  if (page && offset >= total && offset > 0) queueMicrotask(turnTo(0));
  // Not `disabled`, which would drop the keyboard's focus on the last page.
  const turn = (key, label, to, can) => h("button", { key, onclick: can && turnTo(to), "aria-disabled": !can && "true" }, label);
  return members("Findings",
    h("div.rows", page ? page.findings.map((f) => findingRow(f, incident)) : h("p.waiting", "Loading…")),
    h("nav.pager", { "aria-label": "Pages of findings" },
      turn("previous", "Previous", Math.max(offset - PAGE_SIZE, 0), offset > 0),
      turn("next", "Next", end, end < total),
      h("span.range", `${number(offset + 1)} to ${number(end)} of ${number(total)}`,
        page && total < incident.findings && (source.isLive ? ", with the lesser ones summed" : " in this file"))));
}

function shares(title, counts, label) {
  const entries = Object.entries(counts).sort((a, b) => b[1] - a[1]).slice(0, 5);
  if (entries.length === 1) return block(title.slice(0, -1), h("p.name", label(entries[0][0])));
  return entries.length > 0 && block(title, h("ul.shares", entries.map(([name, count]) => h("li",
    h("span.name", { title: name }, label(name)),
    h("span.meter", h("i", { style: { width: `${(100 * count) / (entries[0][1] || 1)}%` } })),
    h("span.figure", number(count))))));
}

function incidentCard(incident, filters) {
  const [worst] = incident.examples;
  const noun = ["job", "daemon", "machine"].find((key) => key in worst.subject) ?? "finding";
  const isPartlyOpen = incident.open > 0 && incident.open < incident.findings;
  const figures = [
    incident.findings > 1 && plural(incident.findings, noun) + (isPartlyOpen ? ` (${number(incident.open)} open)` : ""),
    incident.unit && plural(incident.count, incident.unit),
    incident.lost_seconds >= 1 && `${duration(incident.lost_seconds)} lost`,
  ];
  const heading = [
    h("span.title", badge(incident.severity), diagnosis(incident),
      worst.silenced && h("span.tag", "silenced"),
      incident.caused_by.length > 0 && h("span.tag", "caused by another")),
    h("span.figures", figures.filter(Boolean).map((text) => h("span", text)), h("time", { title: "Last seen, UTC" }, when(incident.last_seen))),
    h("span.told", incident.findings > 1 && h("span.dim", "The worst: "), withIdleSlots(worst)),
  ];
  const body = () => h("div.body",
    causedBy([...new Set(incident.examples.flatMap((f) => f.caused_by))]),
    h("div.columns", adviceBlock(incident.advice),
      shares("Machines", incident.machines, machineLink),
      shares("Owners", incident.owners, userLink)),
    incident.changes?.length > 0 && block("Shortly before, maybe by chance", incident.changes.map((c) => h("p", { title: c.evidence.text }, c.summary))),
    incident.findings > 1 ? memberList(incident, filters) : findingBody(worst, { said: { advice: incident.advice, causes: true } }));
  const tone = incident.state === "open" ? incident.severity : "over";
  const open = keysOf("i", incident.id).length > 0;
  const shut = () => opened.replace((key) => [isKeyOf("i", incident.id), isKeyOf("p", incident.id)].some((is) => is(key)), []);
  return disclosure(`card.incident.${tone}`, incident.id, { open, toggle: open ? shut : () => openIncident(incident) }, heading, body);
}

function findingCard(finding, options) {
  return h("article.card.single", { key: finding.id, class: finding.state === "open" ? finding.severity : "over" },
    h("header",
      h("h2.title", badge(finding.severity), diagnosis(finding), h("span.tag", finding.state), finding.silenced && h("span.tag", "silenced")),
      h("span.figures", finding.owner && h("span", finding.owner),
        finding.lost_seconds >= 1 && h("span", `${duration(finding.lost_seconds)} lost`), h("time", when(finding.last_seen))),
      h("p.told", withIdleSlots(finding))),
    findingBody(finding, options));
}
