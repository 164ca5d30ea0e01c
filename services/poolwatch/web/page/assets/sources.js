// Where data comes from: the API, or the file itself. Both answer `findings` and `stories`.

const RANK = { critical: 0, warning: 1, info: 2 };
const PATIENCE_MS = 20000;

// `status` is the HTTP status, or 0 if poolwatch itself gave no answer.
class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// A browser may refuse storage. What was set then lasts as long as the page.
function remembered(storage, name) {
  let value = "";
  try {
    value = window[storage].getItem(name) ?? "";
  } catch {}
  return {
    get: () => value,
    set(given) {
      value = given;
      try {
        window[storage].setItem(name, given);
      } catch {}
    },
  };
}

function apiSource() {
  // The page is at the service's root, which a proxy may put anywhere, with or without a slash.
  const root = location.origin + location.pathname.replace(/\/?$/, "/");
  const token = remembered("sessionStorage", `poolwatch token ${root}`);

  async function get(path, query = {}) {
    if (/[^ -~]/.test(token.get())) throw new Refusal(401, "");
    const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
    const url = `${root}api/${path}?${new URLSearchParams(query)}`;
    let reply, body;
    try {
      reply = await fetch(url, { headers, signal: AbortSignal.timeout(PATIENCE_MS) });
      body = await reply.json();
    } catch {
      const what = reply ? `Something else answered, with status ${reply.status}.` : "";
      throw new Refusal(0, what);
    }
    if (!reply.ok) throw new Refusal(body?.error ? reply.status : 0, String(body?.error ?? ""));
    return body;
  }

  return {
    isLive: true,
    token,
    findings: (query) => get("findings", query),
    stories: (kind, name) => get(`${kind}s/${encodeURIComponent(name)}`),
  };
}

function fileSource({ report, stories, left_out }) {
  const words = (f) =>
    [Object.values(f.subject).join("@"), f.owner, ...Object.keys(f.machines)].join(" ").toLowerCase();
  const isCalled = (known = "", asked) =>
    known === asked || (!isAddress(asked) && known.startsWith(`${asked}.`));

  function fits(finding, { state, search = "", ...query }) {
    const text = search.trim().toLowerCase();
    return (
      (state === "all" || finding.state === state) &&
      ["detector", "cause", "incident", "id"].every((k) => !query[k] || finding[k] === query[k]) &&
      (`${finding.detector} ${finding.cause}`.includes(text.replaceAll(" ", "_")) ||
        words(finding).includes(text))
    );
  }

  // An incident's totals are of all its findings, and hold only if the filter takes them all.
  function narrowed(incident, fitting) {
    const members = fitting.filter((f) => f.incident === incident.id);
    if (!members.length) return [];
    if (members.length === report.findings.filter((f) => f.incident === incident.id).length) {
      return [incident];
    }
    const times = members.flatMap((f) => [f.first_seen, f.last_seen]).sort();
    const [{ state, severity, summary, advice }] = members;
    return [{
      ...incident, state, severity, summary, advice,
      findings: members.length,
      open: members.filter((f) => f.state === "open").length,
      count: sum(members, (f) => f.count),
      lost_seconds: sum(members, (f) => f.lost_seconds),
      first_seen: times[0],
      last_seen: times.at(-1),
      owners: {},
      machines: {},
      examples: members.slice(0, 5),
    }];
  }

  return {
    isLive: false,
    leftOut: left_out,
    async findings({ offset = 0, limit, ...query }) {
      const fitting = report.findings.filter((finding) => fits(finding, query));
      return {
        ...report,
        findings: fitting.slice(offset, offset + limit),
        incidents: query.incidents ? report.incidents.flatMap((i) => narrowed(i, fitting)) : [],
        total: fitting.length,
        omitted_incidents: 0,
      };
    },
    async stories(kind, name) {
      const [first, ...rest] = name.trim().toLowerCase().split("@");
      const [cluster, proc = 0] = first.replace(/[()]/g, "").split(".").map(Number);
      const job = `${cluster}.${proc}`;
      const found = stories.filter(({ subject }) =>
        kind === "job"
          ? subject.job === job && (!rest.length || isCalled(subject.schedd, rest.join("@")))
          : isCalled(subject.machine, rest.at(-1) ?? first),
      );
      if (found.length) return { stories: found, missing_partitions: [] };
      throw new Refusal(404, `this file has no timeline of ${kind} ${name}; \`poolwatch explain ${kind}\` reads one from the logs`);
    },
  };
}

// The answers that the last render used. Asking for a new one loads it, and then renders again.
function answerCache(source, changed) {
  let entries = new Map();
  let used = new Map();

  async function load(entry) {
    if (entry.isLoading) return;
    entry.isLoading = true;
    try {
      entry.value = await source[entry.method](...entry.args);
      entry.error = null;
      entry.loaded = Date.now();
    } catch (error) {
      entry.error = error;
      // What was known stays on show, under a warning, unless the service says it has gone.
      if (error.status === 404) entry.value = undefined;
    }
    entry.isLoading = false;
    changed();
  }

  return {
    ask(method, ...args) {
      const key = JSON.stringify([method, args]);
      const known = used.get(key) ?? entries.get(key);
      const entry = known ?? { method, args };
      used.set(key, entry);
      if (!known) load(entry);
      return entry;
    },
    // Ends a render.
    settle() {
      [entries, used] = [used, new Map()];
      return [...entries.values()];
    },
    refresh: () => Promise.all([...entries.values()].map(load)),
  };
}
