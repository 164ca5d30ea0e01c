// Draws runs, absences and log lines against time.

const MOST_LANES = 10;
const MOST_BARS = 300;
const TICK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
const TONES = {
  running: "busy", completed: "good", evicted: "warn", held: "held", requeued: "warn",
  lost: "bad", exception: "bad", "in the pool": "calm", missing: "bad", "log line": "mark",
};

const toneOf = (kind) => TONES[kind] ?? "idle";
const slotName = (run) => [run.slot, shortHost(run.machine)].filter(Boolean).join("@") || "unknown slot";

// A lane is {name, bars}, and a bar {from, to, kind, labels, title}. A bar with no `to` is a mark.
function lanesOf(items, nameOf, barOf) {
  const lanes = new Map();
  for (const item of items) {
    if (!lanes.has(nameOf(item))) lanes.set(nameOf(item), []);
    lanes.get(nameOf(item)).push(barOf(item));
  }
  const all = [...lanes].map(([name, bars]) => ({ name, bars }));
  if (all.length <= MOST_LANES) return all;
  const rest = all.splice(MOST_LANES - 1);
  return [...all, { name: `${rest.length} others`, bars: rest.flatMap((lane) => lane.bars) }];
}

function runLanes(story) {
  const runs = story.runs.map((run, n) => ({ ...run, n: story.earlier_runs + n + 1 })).slice(-MOST_BARS);
  const fewSlots = new Set(runs.map(slotName)).size <= MOST_LANES;
  return lanesOf(runs, fewSlots ? slotName : (run) => shortHost(run.machine) || "unknown", (run) => {
    const from = Date.parse(run.started);
    return {
      from,
      to: from + 1000 * run.seconds,
      kind: run.outcome,
      labels: [`#${run.n} · ${duration(run.seconds)}`, `#${run.n}`],
      title: `Run ${run.n} on ${slotName(run)}, from ${when(from)} for ${duration(run.seconds)}: ${run.ending}`,
    };
  });
}

function absenceLanes(story) {
  const absences = story.absences.slice(-MOST_BARS);
  if (!absences.length) return [];
  const gaps = absences.map(({ since, until, daemons, ads }) => {
    const from = Date.parse(since);
    const to = Math.max(from, Date.parse(until ?? story.now ?? since));
    const span = `${duration((to - from) / 1000)}${until ? "" : " so far"}`;
    const title = `${plural(ads, "ad")} (${daemons.join(", ")}) missing from ${when(from)} for ${span}`;
    return { from, to, kind: "missing", labels: [`missing for ${span}`, span], title };
  });
  // It was there just before each expiry, and is known to be there after each return.
  const present = absences.flatMap(({ until }, n) => {
    const to = gaps[n + 1]?.from ?? gaps[n].to;
    return until ? [{ from: gaps[n].to, to, kind: "in the pool", endless: n === gaps.length - 1 }] : [];
  });
  const before = { from: gaps[0].from, to: gaps[0].from, kind: "in the pool", ageless: true };
  return [{ name: shortHost(story.subject.machine), bars: [before, ...present, ...gaps] }];
}

function lineLanes(lines) {
  return lanesOf(lines.slice(-MOST_BARS), (line) => `${shortHost(line.host)} ${line.file}`.trim(), (line) => ({
    from: Date.parse(line.time),
    kind: "log line",
    title: line.text.slice(0, 300),
  }));
}

function ticksBetween(from, to) {
  const seconds = (to - from) / 6000;
  const step = 1000 * (TICK_STEPS.find((s) => s >= seconds) ?? 86400 * Math.ceil(seconds / 86400));
  const [start, end] = step >= 864e5 ? [5, 10] : day(from) !== day(to) ? [5, 16] : [11, step < 6e4 ? 19 : 16];
  const ticks = [];
  for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
    ticks.push({ time, label: when(time).slice(start, end) });
  }
  return ticks;
}

function timeline(story, lines) {
  const drawn = story ? [...runLanes(story), ...absenceLanes(story)] : [];
  const lanes = [...drawn, ...lineLanes(lines)];
  const bars = lanes.flatMap((lane) => lane.bars);
  const times = bars.flatMap((bar) => [bar.from, bar.to ?? bar.from]);
  const [first, last] = [Math.min(...times), Math.max(...times)];
  if (!drawn.length && !(last > first)) return null;
  const margin = Math.max((last - first) * 0.04, 1000);
  const [from, to] = [first - margin, last + margin];
  const percent = (span) => `${((100 * span) / (to - from)).toFixed(3)}%`;
  const ticks = ticksBetween(from, to);
  const isInside = ({ time }) => Math.min(time - from, to - time) > 0.03 * (to - from);
  const at = (time) => ({ left: percent(time - from) });

  function draw(bar) {
    if (bar.to === undefined) return h("span.mark", { style: at(bar.from), title: bar.title });
    const [start, end] = [bar.ageless ? from : bar.from, bar.endless ? to : bar.to];
    const style = { ...at(start), width: percent(end - start) };
    // A character takes about a 150th of a wide page.
    const label = bar.labels?.find((text) => text.length + 2 < (150 * (end - start)) / (to - from));
    return h("span.bar", { class: toneOf(bar.kind), style, title: bar.title }, label);
  }

  const kinds = [...new Set(bars.map((bar) => bar.kind))];
  const tally = kinds.map((kind) => `${bars.filter((bar) => bar.kind === kind).length} ${kind}`);
  const shown = Math.min(story?.runs.length ?? 0, MOST_BARS);
  const earlier = story ? story.earlier_runs + story.runs.length - shown : 0;
  return h("figure.timeline",
    h("div.lanes", { role: "img", "aria-label": `Timeline of ${period(first, last)}: ${tally.join(", ")}` },
      lanes.map((lane, n) => h("div.lane", { class: n >= drawn.length && "thin" },
        h("span.name", { title: lane.name }, lane.name),
        h("div.track", ticks.map(({ time }) => h("span.rule", { style: at(time) })), lane.bars.map(draw)))),
      h("div.lane.axis", h("span.name", `${day(first)} UTC`),
        h("div.track", ticks.filter(isInside).map(({ time, label }) => h("span.tick", { style: at(time) }, label))))),
    h("figcaption",
      kinds.map((kind) => h("span.legend", h("i", { class: toneOf(kind) }), kind)),
      earlier > 0 && h("span.aside", `The last ${number(shown)} of ${plural(shown + earlier, "run")}`)));
}
