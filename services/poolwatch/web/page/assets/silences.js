// Silences and retired machines: the only part of the page that changes anything.

const DURATIONS = [["2h", "2 hours"], ["12h", "12 hours"], ["1d", "1 day"], ["3d", "3 days"], ["7d", "7 days"], ["30d", "30 days"]];
const PATTERNS = { machine: "gpu*", job: "101.0", owner: "ada", detector: "stale_ad" };

// What came of the last change. It is shown until the reader goes elsewhere.
const change = { isBusy: false, said: "", failed: false, at: "" };

async function tell(method, path, body, inWords) {
  if (change.isBusy) return;
  change.isBusy = true;
  try {
    Object.assign(change, { said: await inWords(await source.send(method, path, body)), failed: false });
  } catch (error) {
    Object.assign(change, { said: error.message || "poolwatch gave no answer, so it may not have been done", failed: true });
  }
  Object.assign(change, { isBusy: false, at: location.search });
  await answers.refresh();
  render();
}

const changeNotice = () => change.at === location.search && change.said &&
  h("p.notice", { class: change.failed ? "critical" : "good" }, sentence(change.said));

function silenceLink({ detector, subject }) {
  const { job, machine } = storyQuery(subject) ?? {};
  return source.isLive && link({ view: "silences", detector, job, machine }, "Silence…");
}

function machineActions({ subject: { machine }, state }) {
  const retire = () => confirm(`Resolve the findings of ${machine}, and stop missing it until it comes back?`) &&
    tell("POST", "retired", { machine }, () => `${machine} is retired`);
  return source.isLive && h("p.buttons", link({ view: "silences", machine }, "Silence…"),
    state === "retired" ? watchAgain(machine) : h("button", { onclick: retire }, "Retire"));
}

function watchAgain(machine) {
  const onclick = () => tell("DELETE", `retired/${encodeURIComponent(machine)}`, undefined, () => `${machine} is watched again`);
  return h("button", { onclick }, "Watch again");
}

function silencesView(query) {
  if (!source.isLive) return [crumbs(), empty("A saved report has no silences")];
  const answer = answers.ask("silences");
  if (!answer.value) return [crumbs(), unanswered(answer)];
  const { silences, retired, problem } = answer.value;
  const rows = silences.map(({ id, detector, subject, until, reason }) => [
    Object.entries({ ...subject, detector }).filter(([key, pattern]) => key !== "detector" || pattern !== "*")
      .map((pair) => pair.join(" ")).join(", ") || "everything",
    until ? when(until) : "for good",
    id ? h("button", { onclick: () => tell("DELETE", `silences/${id}`, undefined, () => "the silence is removed") }, "Remove") : "in the settings",
    reason,
  ]);
  const machines = retired.map(({ machine, created }) => [machineLink(machine), when(created), watchAgain(machine)]);
  return [
    crumbs(h("span", "Silences")),
    problem && h("p.notice.warning", sentence(problem)),
    silenceForm(query),
    h("article.card.lines", h("div.body",
      block("Silences", rows.length ? table("Of", "Until (UTC)", "", "Reason")(rows) : h("p.dim", "Nothing is silenced.")),
      machines.length > 0 && block("Retired machines", table("Machine", "Since (UTC)", "")(machines)))),
  ];
}

function silenceForm(query) {
  const set = (name) => ({ target }) => go({ ...here(), [name]: target.value }, { replace: true });
  const onsubmit = (event) => {
    event.preventDefault();
    const form = event.target;
    tell("POST", "silences", Object.fromEntries(new FormData(form)), async ({ id }) => {
      form.elements.reason.value = "";
      const covered = await source.findings({ silence: id, limit: 0, incidents: 0 }).catch(() => null);
      return `the silence is added${covered ? `, and covers ${plural(covered.total, "open finding")} now` : ""}`;
    });
  };
  return h("form.card.silence", { onsubmit },
    h("p.dim", "A finding that fits all the patterns stays in the lists, as info, and raises no alert."),
    Object.entries(PATTERNS).map(([name, example]) => h("label", titled(name),
      h("input", { name, value: query[name] ?? "", placeholder: `such as ${example}`, oninput: set(name), autocomplete: "off", spellcheck: "false" }))),
    h("label", "For", h("select", { name: "for", onchange: set("for") },
      DURATIONS.map(([value, text]) => h("option", { value, selected: value === (query.for ?? "1d") }, text)))),
    h("label.reason", "Reason", h("input", { name: "reason", required: true, maxlength: 500 })),
    h("button", "Add the silence"));
}
