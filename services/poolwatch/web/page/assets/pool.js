// The pool at a glance: each machine's slots by state, and those that are missing.

const MACHINES_AT_A_TIME = 5000;
const MOST_NAMED = 120;
const LOST_NAMED = 15;
const MISSING_IN_BRIEF = 5;
// In the order in which they are drawn. Each has a colour in the style sheet.
const SLOT_STATES = ["Claimed", "Matched", "Backfill", "Preempting", "Unclaimed", "Advertised", "Drained", "Owner", "Unknown", "Retired", "Unheard", "Missing"];
const SLOT_MEANINGS = {
  Missing: "Its ad has expired in the collector",
  Unheard: "Its ad has not come since the collector stopped or restarted",
  Advertised: "In the collector. No StartLog shows its state",
};

const isLost = ({ state }) => ["missing", "partly_missing", "unheard"].includes(state);
const byState = (slots) => SLOT_STATES.filter((state) => slots[state]).map((state) => [state, slots[state]]);
const slotCount = (slots) => sum(Object.values(slots), (n) => n);
const slotWords = (slots) => byState(slots).map(([state, n]) => `${number(n)} ${state}`).join(", ");
const colourOf = (state) => `var(--${state}, var(--Unknown))`;

const slotBar = (slots) => h("span.slotbar", { role: "img", "aria-label": slotWords(slots) },
  byState(slots).map(([state, n]) => h("i", { key: state, style: { flexGrow: n, background: colourOf(state) } })));

function poolSummary(table, ...more) {
  return h("section.card.glance", { key: "glance" },
    h("p.counts", h("strong", `${plural(slotCount(table.slots), "slot")} on ${plural(table.total, "machine")}`),
      byState(table.slots).map(([state, n]) => h("span.legend", { title: SLOT_MEANINGS[state] },
        h("i", { style: { background: colourOf(state) } }), `${number(n)} ${state}`))),
    slotBar(table.slots), more);
}

function poolInBrief() {
  const table = answers.ask("machines", { order: "state", limit: MISSING_IN_BRIEF }).value;
  if (!table?.total) return null;
  const missing = table.machines.filter(({ slots }) => slots.Missing);
  const more = (table.states.missing ?? 0) + (table.states.partly_missing ?? 0) - missing.length;
  return poolSummary(table, h("p.counts",
    missing.length > 0 && h("span", "Slots are missing on ", missing.map(({ name }, n) => [n > 0 && ", ", link({ machine: name }, shortHost(name) || name)]), more > 0 && ` and ${number(more)} more`),
    h("span.actions", link({ view: "pool" }, "Show each machine"))));
}

function poolView({ search = "", offset }) {
  const from = Math.max(parseInt(offset) || 0, 0);
  const answer = answers.ask("machines", { search, order: "state", offset: from, limit: MACHINES_AT_A_TIME });
  const table = answer.value;
  const oninput = ({ target }) => {
    clearTimeout(overview.typing);
    overview.typing = setTimeout(() => target.isConnected && go({ view: "pool", search: target.value }, { replace: Boolean(here().search) }), TYPING_PAUSE_MS);
  };
  const top = [crumbs(h("span", "Machines")),
    h("div.filters.first", h("input", { type: "search", "aria-label": "Filter", placeholder: "Filter by a part of the name", value: search, oninput }))];
  if (!table) return [top, unanswered(answer)];
  const notes = h("footer", table.notes.map((note) => h("p", note)));
  if (!table.total) return [top, empty(search ? "No machine fits" : "No machine is known yet", "Machines come from the CollectorLog and from StartLogs."), notes];
  // In a large pool, machines become squares, and only the first in trouble keep their names.
  const isSmall = table.machines.length <= MOST_NAMED;
  const lost = table.machines.filter(isLost);
  const others = table.machines.filter((machine) => !isLost(machine));
  return [top, poolSummary(table),
    machineGrid("Not wholly in the collector", lost, isSmall ? lost.length : LOST_NAMED),
    machineGrid(lost.length ? "The others" : "Machines", others, isSmall ? others.length : 0),
    table.omitted > 0 && h("nav.pager",
      from > 0 && link({ view: "pool", search, offset: Math.max(from - MACHINES_AT_A_TIME, 0) }, "Previous"),
      h("span.range", `${number(from + 1)} to ${number(from + table.machines.length)} of ${number(table.total)}`),
      table.next_offset && link({ view: "pool", search, offset: table.next_offset }, "Next")),
    notes];
}

function machineGrid(title, machines, room) {
  const squares = machines.slice(room);
  return machines.length > 0 && h("section.machines", { key: title },
    h("h2.group", `${title} (${number(machines.length)})`),
    room > 0 && h("div.named", machines.slice(0, room).map(machineTile)),
    squares.length > 0 && h("div.squares", squares.map(machineSquare)));
}

function machineTile({ name, state, slots, missing_since }) {
  const note = missing_since ? `${number(slots.Missing)} of ${number(slotCount(slots))} missing since ${when(missing_since).slice(5, 16)}` : slotWords(slots);
  const tile = link({ machine: name }, h("b.name", shortHost(name) || name), slotBar(slots), h("span.dim", note));
  return Object.assign(tile, { key: name, className: `machine ${state}`, title: `${name}: ${slotWords(slots)}` });
}

// One element each, as there may be thousands.
function machineSquare({ name, slots }) {
  const all = slotCount(slots);
  let drawn = 0;
  const stops = byState(slots).map(([state, n]) => `${colourOf(state)} ${(100 * drawn) / all}% ${(100 * (drawn += n)) / all}%`);
  const square = link({ machine: name });
  square.style.background = `linear-gradient(to top, ${stops.join(", ")})`;
  return Object.assign(square, { key: name, title: `${name}: ${slotWords(slots)}`, tabIndex: -1 });
}
