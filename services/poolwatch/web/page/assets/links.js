// What is on show is in the URL's query, so that any view can be linked to.

const here = () => Object.fromEntries(new URLSearchParams(location.search));

function address(query) {
  const given = Object.entries(query).filter(([, value]) => value);
  return `?${new URLSearchParams(given)}`.replaceAll("%40", "@").replaceAll("%2C", ",");
}

function record(query, replace) {
  try {
    history.replaceState({ scrolled: scrollY }, "");
    history[replace ? "replaceState" : "pushState"](history.state, "", address(query));
  } catch {
    // Some browsers allow a file no history of its own.
    location.search = address(query);
  }
}

function go(query, { replace = false } = {}) {
  record(query, replace);
  render();
}

// What the reader has opened. With no `open` in the URL, the first incident opens by itself.
const opened = {
  keys: () => (here().open ?? "").split(",").filter((key) => key && key !== "none"),
  get: (key) => opened.keys().includes(key),
  set: (key, isOpen) => opened.replace((known) => known === key, isOpen ? [key] : []),
  replace(isOld, keys) {
    const all = new Set([...opened.keys().filter((key) => !isOld(key)), ...keys]);
    record({ ...here(), open: [...all].join(",") || "none" }, true);
  },
};

function link(query, ...children) {
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    visit(query);
  };
  return h("a", { href: address(query), onclick }, children);
}

function visit(query) {
  go(query);
  scrollTo(0, 0);
  document.querySelector("main").focus({ preventScroll: true });
}

// The query that shows a subject's story, or null if it has none.
function storyQuery({ job, schedd, machine }) {
  if (job) return { job: schedd ? `${job}@${schedd}` : job };
  return machine ? { machine } : null;
}

const machineLink = (name) => link({ machine: name }, name);
const userLink = (name) => link(source.isLive ? { user: name } : { search: name }, name);
