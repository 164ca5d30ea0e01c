// Answers as the API would, from the report inside a saved page.

const AGES = { s: 1, m: 60, h: 3600, d: 86400, w: 604800 };

function timeOf(text, otherwise) {
  if (!text) return otherwise;
  const [, count, unit] = /^([\d.]+)([smhdw])$/.exec(text) ?? [];
  const time = unit ? Date.now() - 1000 * count * AGES[unit] : Date.parse(text.replace(/([ T][\d:.]+)$/, "$1Z"));
  if (Number.isNaN(time)) throw new Refusal(400, `cannot read the time ${text}`);
  return time;
}

// `hit` has, by finding, the ranges of jobs and the owners that it hit.
function fileSource({ report, stories, left_out, hit, pool }) {
  const isCalled = (known = "", asked) =>
    known === asked || (!isAddress(asked) && known.startsWith(`${asked}.`));
  const isOfKind = ({ detector, cause }, query) => [detector, ""].includes(query.detector ?? "") && [cause, ""].includes(query.cause ?? "");
  const isNamed = ({ detector, cause }, text) => `${detector} ${cause}`.includes(text.replaceAll(" ", "_"));

  function isFound(finding, text) {
    const [jobs, owners] = hit[finding.id] ?? [[], []];
    const [, cluster, proc] = /^(\d+)(?:\.(\d*))?(?:@.*)?$/.exec(text) ?? [];
    const words = [Object.values(finding.subject).join("@"), finding.owner, ...owners, ...Object.keys(finding.machines)];
    return isNamed(finding, text) || words.join(" ").toLowerCase().includes(text) || (cluster && finding.subject.cluster === cluster) ||
      jobs.some(([of, first, last]) => of === Number(cluster) && (!proc || (first <= proc && proc <= last)));
  }

  // If the filter takes all of an incident's findings, its totals hold though the file lacks some.
  function isWhole(incident, { state, search, from, to }) {
    const inState = { all: incident.findings, open: incident.open, resolved: incident.findings - incident.open }[state];
    return inState === incident.findings && isNamed(incident, search) &&
      from <= Date.parse(incident.first_seen) && Date.parse(incident.last_seen) <= to;
  }

  function narrowed(incident, members) {
    if (!members.length) return [];
    const times = members.flatMap((f) => [f.first_seen, f.last_seen]).sort();
    const [{ state, summary, advice }] = members;
    return [{
      ...incident, state, summary, advice,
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
      const { state = "all", severity } = query;
      const filter = { state, search: (query.search ?? "").trim().toLowerCase(), from: timeOf(query.since, -Infinity), to: timeOf(query.until, Infinity) };
      const fitting = report.findings.filter((f) =>
        [f.state, "all"].includes(state) && isOfKind(f, query) && isFound(f, filter.search) &&
        ["incident", "id"].every((key) => !query[key] || f[key] === query[key]) &&
        Date.parse(f.first_seen) <= filter.to && filter.from <= Date.parse((f.state === "open" && report.read_to) || f.last_seen));
      const byIncident = Map.groupBy(fitting, (f) => f.incident);
      const held = Map.groupBy(report.findings, (f) => f.incident);
      const asked = report.incidents.filter((i) => query.incidents && isOfKind(i, query) && RANK[i.severity] <= RANK[severity || "info"]);
      // The findings of incidents that the file lacks, or that it has only in part, may fit too.
      const unknown = report.total - sum(report.incidents, (i) => i.findings);
      const partial = asked.filter((i) => !isWhole(i, filter) && (state !== "open" || i.open) && (state !== "resolved" || i.open < i.findings));
      return {
        ...report,
        findings: fitting.slice(offset, offset + limit),
        incidents: asked.flatMap((i) => (isWhole(i, filter) ? [i] : narrowed(i, byIncident.get(i.id) ?? []))),
        total: fitting.length,
        omitted_incidents: 0,
        unsearched: unknown + sum(partial, (i) => i.findings - held.get(i.id).length),
      };
    },
    async machines({ search = "", limit }) {
      if (!search.trim()) return { ...pool, machines: pool.machines.slice(0, limit), next_offset: null };
      const machines = pool.machines.filter(({ name }) => name.includes(search.trim().toLowerCase()));
      const slots = Object.fromEntries(Object.keys(pool.slots).map((state) => [state, sum(machines, (m) => m.slots[state] ?? 0)]));
      return { ...pool, machines, slots, total: machines.length, omitted: 0 };
    },
    async stories(kind, name) {
      const [first, ...rest] = name.trim().toLowerCase().split("@");
      const [cluster, proc = 0] = first.replace(/[()]/g, "").split(".").map(Number);
      const job = `${cluster}.${proc}`;
      const found = stories.filter(({ subject }) =>
        kind === "job"
          ? subject.job === job && (!rest.length || isCalled(subject.schedd, rest.join("@")))
          : kind === "machine" && isCalled(subject.machine, rest.at(-1) ?? first),
      );
      if (found.length) return { stories: found, missing_partitions: [] };
      throw new Refusal(404, `this file has no timeline of ${kind} ${name}; \`poolwatch explain ${kind}\` reads one from the logs`);
    },
  };
}
