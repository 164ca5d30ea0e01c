// Numbers, times and names in words. Times are in UTC, as they are in summaries.

const number = (n) => n.toLocaleString("en-US");
const plural = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const spaced = (name) => name.replaceAll("_", " ");
const titled = (name) => name.charAt(0).toUpperCase() + spaced(name.slice(1));
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);
const iso = (time) => new Date(time).toISOString();
const day = (time) => iso(time).slice(0, 10);
const clock = (time) => iso(time).slice(11, 19);
const when = (time) => `${day(time)} ${clock(time)}`;

function period(from, to) {
  if (when(from) === when(to)) return `${when(from)} UTC`;
  return `${when(from)} to ${day(from) === day(to) ? clock(to) : when(to)} UTC`;
}

function duration(seconds) {
  for (const [unit, size] of [["days", 86400], ["h", 3600], ["min", 60]]) {
    if (seconds >= 2 * size) return `${number(Math.round(seconds / size))} ${unit}`;
  }
  return `${Math.round(Math.max(seconds, 0))} s`;
}

const isAddress = (host) => /^[\d.]+$|:/.test(host);
const named = (host) => (host === "unknown-host" ? "" : host);
const shortHost = (host) => (isAddress(host) ? host : named(host).split(".")[0]);

const KIND_TITLES = { job: "Job ", pool: "Pool " };
const subjectName = (finding) => (KIND_TITLES[finding.subject_kind] ?? "") + finding.subject_name;
const withIdleSlots = ({ summary, idle_slots }) => (idle_slots ? `${summary} ${idle_slots.summary}` : summary);

// Advice puts its commands between backticks.
function prose(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, n) => (n % 2 ? h("code", part) : part)) : text;
}
