// What became of the jobs.

const GROUPS_AT_FIRST = 8;

function jobTally(jobs) {
  if (!jobs?.summary) return null;
  const shown = opened.get("all job groups") ? jobs.groups : jobs.groups.slice(0, GROUPS_AT_FIRST);
  const showAll = () => {
    opened.set("all job groups", true);
    render();
  };
  return h("section.jobs", { key: "jobs" },
    h("h2.group", "What became of the jobs"),
    h("p.tally", jobs.summary, jobs.since && h("span.dim", ` Those that ended are counted from ${day(jobs.since)}.`)),
    shown.map(jobGroup),
    shown.length < jobs.groups.length && h("nav.pager", h("button", { onclick: showAll }, `Show ${plural(jobs.groups.length - shown.length, "more reason")}`)),
    jobs.omitted_groups > 0 && h("p.dim", `${plural(jobs.omitted_groups, "rarer reason")} not shown`));
}

function jobGroup(group) {
  const more = group.count - group.jobs.length;
  const owners = Object.keys(group.owners).join(", ");
  return h("article.card.outcome", { class: group.advice ? "warning" : "info" },
    h("p", h("strong", group.summary)),
    group.jobs.length > 0 && h("p", group.jobs.map((job) => [link(storyQuery(job), job.job), " "]),
      more > 0 && `and ${number(more)} more `, owners && `of ${owners}`),
    group.reason && h("p", h("b", "HTCondor says: "), h("samp", group.reason)),
    group.advice && h("p", h("b", "What to do: "), prose(group.advice)));
}

// Only a saved report of job ads has these.
function idleJobs(groups) {
  if (!groups?.length) return null;
  return h("section.jobs", { key: "idle" },
    h("h2.group", "Why jobs are idle"),
    groups.map((group) => h("article.card.outcome", { class: group.stuck ? "warning" : "info" },
      h("p", h("strong", `${plural(group.count, "idle job")}: `),
        group.jobs.map((job) => [link(storyQuery({ job, schedd: group.schedd }), job), " "]),
        group.count > group.jobs.length && `and ${number(group.count - group.jobs.length)} more`),
      h("p", group.summary),
      group.advice && h("p", prose(group.advice)))));
}
