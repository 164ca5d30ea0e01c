// The API as a source of data, and what has been loaded from a source.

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

  async function ask(path, query = {}, { method, sent } = {}) {
    if (/[^ -~]/.test(token.get())) throw new Refusal(401, "");
    const headers = token.get() ? { Authorization: `Bearer ${token.get()}` } : {};
    if (sent) headers["Content-Type"] = "application/json";
    const url = `${root}api/${path}?${new URLSearchParams(query)}`;
    let reply, body;
    try {
      reply = await fetch(url, { method, headers, body: JSON.stringify(sent), signal: AbortSignal.timeout(PATIENCE_MS) });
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
    findings: (query) => ask("findings", query),
    stories: (kind, name, span) => ask(`${kind}s/${encodeURIComponent(name)}`, span),
    machines: (query) => ask("machines", query),
    silences: () => ask("silences"),
    send: (method, path, sent) => ask(path, {}, { method, sent }),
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
