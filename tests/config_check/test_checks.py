import pytest

from poolwatch.config_check.checks import run_checks
from poolwatch.config_check.hosts import load_hosts
from scripts.devtools import pools

RANK = 'RANK = TARGET.Owner == "alice"\n'
NO_PREEMPTION = "NEGOTIATOR_CONSIDER_PREEMPTION = False\n"
INCIDENTS = {
    "evict-rank-preemption": {"rank-preempts", "idle-slots-not-preferred"},
    "rank-error": {"rank-preempts", "rank-undefined", "rank-without-target"},
    "stale-lifetime-too-short": {"lifetime-too-short"},
    "stale-udp-flapping": {"udp-updates"},
    "stale-idle-udp": {"udp-updates"},
    "stale-long-interval": {"lifetime-too-short"},
}


def dump(daemons, text=""):
    return f"# condor_config_val $CondorVersion: 25.0.1 $\nDAEMON_LIST = MASTER {daemons}\n{text}"


def brief(results):
    return sorted(f"{found.check} {found.severity} {found.line}" for found in results)


@pytest.mark.parametrize("name", pools.names())
def test_recordings_raise_what_their_configuration_caused_and_no_more(name, either_way):
    dumps = [str(path) for path in pools.recording(name).glob("*/config.dump")]
    expected = INCIDENTS.get(name.removeprefix("v25-"), set())
    assert {found.check for found in run_checks(load_hosts(dumps) if dumps else [])} == expected
    for one in dumps:
        assert {found.check for found in run_checks(load_hosts([one]))} <= expected


NEVER_FIRES = [
    "JobStatus == 2 && time() - EnteredCurrentStatus > 3600 && LongJob != True",
    "False || (DiskUsage > 9 && !MY.Exempt)",
    'MemoryUsage > 9 || (ImageSize > 9 && AcctGroup != "staff")',
    "JobStatus == 1 && JobStatus == 2",
    'JobStatus == "Running"',
    "JobStatus == 5",
    "MemoryUsage > Memory",
    "TARGET.MemoryUsage > 9",
    "MemoryUsge > 9",
    "MemoryUsage > MOST_MEMORY\nMOST_MEMORY = 9",
]
FIRES = [
    "JobStatus == 2 && MemoryUsage > RequestMemory && LongJob =!= True",
    "DiskUsage > 9 && (isUndefined(Exempt) || !Exempt)",
    "DiskUsage > 9 && Exempt != True\nSUBMIT_ATTRS = Exempt\nExempt = False",
    'ExitCode != 0 && Owner != "root" && JobUniverse != 7 && !ExitBySignal',
    "ShortJob == True && time() - JobCurrentStartDate > MaxRuntime",
    "(JobStatus == 1 || JobStatus == 2) && NumJobStarts > $(MOST)",
    "ifThenElse(JobStatus == 5, false, Memory =!= undefined)",
    "False",
    "RequestGpus > 1",
]
NO_CAP = [
    "HoldReasonCode =?= 34 && RequestMemory < 16384",
    'AccountingGroup =?= "a"',
    "HoldReasonCode == 13 && NumHolds > 0",
    "time() - EnteredCurrentStatus > 60 * NumHolds",
    "(time() - QDate) > 600",
    "time() - JobCurrentStartDate < 600",
]
CAPS = [
    "5 >= NumHolds",
    "NumHolds < MaxRetries",
    "NumHolds == 1",
    "time() - QDate < 86400",
    "QDate > time() - 86400",
    "time() < QDate + 86400",
    "!(NumHolds > 4)",
    "(NumHolds ?: 0) < 5",
]
CASES = [
    # Preemption
    (RANK, ["rank-preempts warning 1"]),
    (RANK + "PREEMPT = FALSE\nPREEMPTION_REQUIREMENTS = (False)", ["rank-preempts warning 1"]),
    (RANK + "MaxJobRetirementTime = 2 * $(HOUR)", ["rank-preempts info 1"]),
    (RANK + "use POLICY : Desktop", ["rank-preempts info 1"]),
    (RANK + "use POLICY : Always_Run_Jobs", []),
    (RANK + "MAXJOBRETIREMENTTIME = 2147483647", []),
    (RANK + "NEGOTIATOR." + NO_PREEMPTION, []),
    (RANK + "PREEMPTION_REQUIREMENTS = RemoteUserPrio > SubmitterUserPrio * 1.2", []),
    (RANK + "PREEMPTION_REQUIREMENTS =", []),
    (RANK + "RANK = 0", []),
    (RANK + "STARTD.RANK = 0", []),
    (RANK + f"if $(IsWindows)\n{NO_PREEMPTION}endif", []),
    (f"if false\n{RANK}endif", []),
    ("RANK = KFlops + MY.Speed", []),
    ("RANK = Speed\nSpeed = 3\nSTARTD_ATTRS = $(STARTD_ATTRS) Speed", []),
    (RANK + "include command : /bin/site-policy", ["include-not-read info 2"]),
    ("NEGOTIATOR_PRE_JOB_RANK = 0", ["idle-slots-not-preferred info 1"]),
    (
        "NEGOTIATOR_PRE_JOB_RANK = Memory\nPREEMPTION_REQUIREMENTS = True",
        ["idle-slots-not-preferred warning 1"],
    ),
    ("NEGOTIATOR_PRE_JOB_RANK = RemoteOwner =?= UNDEFINED\nPREEMPTION_REQUIREMENTS = True", []),
    ("NEGOTIATOR_PRE_JOB_RANK = 0\n" + NO_PREEMPTION, []),
    # RANK
    (NO_PREEMPTION + 'RANK = AccountingGroup =?= "a.b"', ["rank-without-target warning 2"]),
    (NO_PREEMPTION + 'RANK = Owner == "a"', ["rank-without-target info 2"]),
    (
        NO_PREEMPTION + 'RANK = Owner == "a"\nSTARTD_JOB_ATTRS = Owner',
        ["rank-without-target warning 2"],
    ),
    (NO_PREEMPTION + 'Ours = TARGET.Dept == "x"\nRANK = 5*($(Ours))', ["rank-undefined warning 2"]),
    (NO_PREEMPTION + 'RANK = (TARGET.Dept =?= "x") * 20', []),
    (NO_PREEMPTION + "RANK = ifThenElse(isUndefined(TARGET.Level), 0, TARGET.Level)", []),
    (NO_PREEMPTION + "RANK = TARGET.Level =!= UNDEFINED && TARGET.Level > 1", []),
    (NO_PREEMPTION + "RANK = TARGET.Level\nSUBMIT_ATTRS = Level\nLevel = 1", []),
    ('RANK = TARGET.Dept =?= "x" * 10', ["comparison-without-brackets warning 1"]),
    ('RANK = (10 * Owner == "a") + (Owner == "b" + 1)', ["comparison-without-brackets warning 1"]),
    (
        'RANK = (TARGET.Dept =?= "x" * 10) + TARGET.JobPrio',
        ["comparison-without-brackets warning 1", "rank-preempts warning 1"],
    ),
    ('W = 0\nRANK = $(W) * (TARGET.Owner == "a") + 0.0 * TARGET.JobPrio', []),
    ('RANK = False && TARGET.Owner == "a"', []),
    ('RANK = 0 + 0.5 * (TARGET.Owner == "a")', ["rank-preempts warning 1"]),
    ('RANK = $(W) * ifThenElse(TARGET.Owner == "a", 1, 0)', ["rank-preempts warning 1"]),
    ('RANK = 10 * (MY.RemoteUser =?= "a@b")', ["rank-reads-claim warning 1"]),
    ("RANK = RemoteOwner =?= UNDEFINED", []),
    ('RANK = Scheduler =?= "DedicatedScheduler@ap"', []),
    ("START = $(Cpus > 1) && $(MORE:-1)", ["does-not-parse critical 1"]),
    (NO_PREEMPTION + "RANK = TARGET.User =?= RemoteOwner", []),
    # Expressions
    ("A = Dept == undefined\nSTART = True && $(A)", ["compared-with-undefined warning 1"]),
    ("START = UNDEFINED != Dept", ["compared-with-undefined warning 1"]),
    ('START = Dept =?= UNDEFINED || Dept =!= undefined || Dept == "== UNDEFINED"', []),
    ('START = Owner == "alice', ["does-not-parse critical 1"]),
    ("START = Owner == \u201calice\u201d", ["does-not-parse critical 1"]),
    ("A = (Cpus > 1\nB = x\nPREEMPT = $(A) && \\\n $(B)", ["does-not-parse critical 1"]),
    ("START = True # for now", ["does-not-parse critical 1"]),
    ('START = Owner = "alice"', ["does-not-parse critical 1"]),
    ("EMPTY =\nSTART = $(EMPTY) && Cpus > 1", ["does-not-parse critical 2"]),
    ("START = (true", ["does-not-parse critical 1"]),
    ("START = a\n" + "START = $(START) && $(START)\n" * 20, ["value-too-long warning 21"]),
    ("A = a\n" + "A = $(A) && $(A)\n" * 12 + "START = $(A) || $(A)", ["value-too-long warning 14"]),
    ("START = Cpus > 1;", ["does-not-parse critical 1"]),
    ('Site = "a\nSTARTD_ATTRS = Site', ["does-not-parse critical 1"]),
    ("if $(IsLinux)\nSTART = (a\nelse\nSTART = b\nendif", ["does-not-parse warning 2"]),
    ("START = (a\nSTART = True", []),
    ("NOTE = it's \"free (text", []),
    ('START = regexp("^a\\.b#(", Owner) && Note != "say \\"hi\\""', []),
    ("START = $(ELSEWHERE) && Cpus > $INT(N) $(MAYBE_MORE)", []),
    ("Tail = && Cpus > 1\nSTART = True $(Tail)", []),
    ("START @=end\n  Cpus > 1 // it's big\n  && [a = 1].a == 1\n@end", []),
    # Lines
    ("START = a &&\\\n b\n  || c\nRANK = 0", ["syntax critical 3"]),
    ("RANK = 0\nSTART @=end\n True\n", ["syntax critical 2"]),
    ("if true\nSTART = True", ["syntax critical 1"]),
    ("START = True\nendif", ["syntax critical 2"]),
    ("A = 1\nHAS-SCRATCH = True\n", ["syntax critical 2"]),
    ("\ufeff# Site policy\nSTART = True\n", ["syntax critical 1"]),
    ("START = True\n  RANK = 0", ["syntax critical 2"]),
    ("if $(DETECTED_CPUS) > 8\nNUM_SLOTS = 1\nendif", ["syntax critical 1"]),
    ("BIG = $(DETECTED_CPUS) > 8\nif $(BIG)\nendif\nif $INT(BIG)\nendif", ["syntax critical 2"]),
    ("if $(IsWindows)\nuse ROLE : Worker\nendif", ["syntax warning 2"]),
    ("if ! $(SITE:false)\nerror : set SITE\nendif\nif version >= $(V)\nendif", []),
    ("use POLICY : Want_Hold_If(BIG, 1)", ["syntax critical 1"]),
    ("use FEATURE : Librarian", ["needs-version info 1"]),
    ("if version >= 25.11\nuse FEATURE : Librarian\nA += b\nendif", []),
    ("STARTD_ATTRS += A", ["misread-line warning 1"]),
    ("START = True\nMemory >= 5", ["misread-line warning 2"]),
    (
        "START = True\nuse ROLE = Execute\nuse = Execute",
        ["misread-line warning 2", "misread-line warning 3"],
    ),
    ("if false\nelse if false\nendif", ["misread-line warning 2"]),
    ("ALLOW_READ = a, \\\n# b\n", ["misread-line warning 1"]),
    ("START : True", []),
    ('Dir = "C:\\condor\\"\nSTARTD_ATTRS = Dir', []),
    # Values
    ("USE_SHARED_PORT = yes", ["bad-value critical 1"]),
    ("NUM_CPUS = 4 # of 8", ["bad-value critical 1"]),
    ("MEMORY = 16GB", ["bad-value critical 1"]),
    ("MEMORY = 1.5e4\nNUM_CPUS = $(DETECTED_CPUS) - 1\nUSE_SHARED_PORT = 1\nNUM_SLOTS =", []),
    ("DAEMON_LIST = MASTER STARD", ["bad-value critical 1"]),
    ("DAEMON_LIST = MASTER STARTD # a worker", ["bad-value critical 1"]),
    ("DAEMON_LIST = MASTER KBDD HAD SCHEDD2 JOB_ROUTER STARTX\nSTARTX = /bin/x", []),
    # Templates of other tools
    ("<% if @a -%>\nSTART = <%= @b %>\n<% end -%>\nRANK = (", ["template warning 1"]),
    ("UID_DOMAIN = a\n{% for x in y %}\nSLOT_{{ x }} = 1\n{% endfor %}", ["template warning 2"]),
    ("UID_DOMAIN = a\nNUM_CPUS = ${CPUS}\nSTART = @START@", ["template warning 2"]),
    ("GOOD = True\nSTART = ${GOOD}", ["does-not-parse critical 2"]),
    ('# {{ managed }}\nL = {{1, 2}, {3}}\nARGS = --format {{.Id}} ${HOME}\nSTART = A != "$B"', []),
    # Spelling
    ("IsOwner = False\nSlotWeight = Cpus\nANNEXD_LOG = a\nINCLUDE = /usr/include", []),
    ("NEGOTIATIOR_INTERVAL = 20", ["misspelt-knob warning 1"]),
    ("startd.Prempt = False", ["misspelt-knob warning 1"]),
    ("MAX_JOB_RETIREMENT_TIME = 60", ["misspelt-knob warning 1"]),
    ("STARTD_ATTR = A", ["misspelt-knob warning 1"]),
    ("GROUP_QOUTA_physics = 5", ["misspelt-knob warning 1"]),
    ("STRAT = True", ["misspelt-knob warning 1"]),
    ("PREMPT = False\nPREEMPT = $(PREMPT)", []),
    ("SMART = 1\nRANKS = 2\nMY_UPDATE_INTERVAL = 3\nSCHEDD2_LOG = a\nSTARTER_ATTRS = b", []),
    ("DAEMON_LIST = MASTER SCHEDDB\nSCHEDDB_ARGS = -local-name b", []),
    # Groups
    ("GROUP_NAMES = a, A.b\nGROUP_QUOTA_A = 9\ngroup_quota_dynamic_a.B = .5", []),
    ("GROUP_PRIO_FACTOR_a = 10", ["group-knob-unused warning 1"]),
    ("GROUP_NAMES = a\nGROUP_PRIO_FACTOR_a.bob = 10", ["group-knob-unused warning 2"]),
    ("GROUP_NAMES = a.b\nGROUP_QUOTA_a.b = 10", ["group-knob-unused warning 2"]),
    (
        "GROUP_NAMES = a\nGROUP_QUOTA_a = 1\nGROUP_QUOTA_DYNAMIC_a = .1",
        ["group-knob-unused warning 3"],
    ),
    ("GROUP_NAMES = a\nGROUP_QUOTA_DYNAMIC_a = 40", ["group-quota-range critical 2"]),
    ("GROUP_NAMES = $(GROUP_NAMES) a\nGROUP_QUOTA_b = 1", []),
    ("GROUP_QUOTA_MAX_ALLOCATION_ROUNDS = 2\nGROUP_ACCEPT_SURPLUS = True", []),
    ("GROUP_NAMES = a\nGROUP_QUOTA_BASE = 4\nGROUP_QUOTA_a = $(GROUP_QUOTA_BASE)", []),
    (
        'GROUP_NAMES = a\nGROUP_PRIO_FACTOR_a = 2\nSTART = TARGET.AccountingGroup =?= "a"',
        ["group-without-user warning 3"],
    ),
    # Updates
    ("CLASSAD_LIFETIME = 15 * $(MINUTE)\nUPDATE_INTERVAL = 300", []),
    ("CLASSAD_LIFETIME = 899", ["lifetime-too-short warning 1"]),
    ("STARTD.UPDATE_INTERVAL = 301", ["lifetime-too-short warning 1"]),
    ("CLASSAD_LIFETIME = 60\nUPDATE_INTERVAL = 60", ["lifetime-too-short critical 1"]),
    ("SCHEDD.UPDATE_INTERVAL = 3000", []),
    ("CLASSAD_LIFETIME = 60\nUPDATE_INTERVAL = $ENV(EVERY)", []),
    ("UPDATE_INTERVAL = 900\nClassAdLifetime = 3600\nSTARTD_ATTRS = ClassAdLifetime", []),
    ("UPDATE_COLLECTOR_WITH_TCP = false", ["udp-updates warning 1"]),
    ("UPDATE_COLLECTOR_WITH_TCP = false\nTCP_UPDATE_COLLECTORS = cm", []),
    # Holds
    *((f"SYSTEM_PERIODIC_HOLD = {text}", ["policy-never-fires warning 1"]) for text in NEVER_FIRES),
    *((f"SYSTEM_PERIODIC_HOLD = {text}", []) for text in FIRES),
    ("SYSTEM_PERIODIC_HOLD_Big = MemoryUsage > 9", ["policy-never-fires warning 1"]),
    ("SYSTEM_PERIODIC_HOLD_Big = MemoryUsage > 9\nSYSTEM_PERIODIC_HOLD_NAMES = big", []),
    ("SYSTEM_PERIODIC_RELEASE = JobStatus == 2 && NumHolds < 3", ["policy-never-fires warning 1"]),
    # Releases
    *((f"SYSTEM_PERIODIC_RELEASE = {text}", ["release-without-cap warning 1"]) for text in NO_CAP),
    *((f"SYSTEM_PERIODIC_RELEASE = {text}", []) for text in CAPS),
    ("SYSTEM_PERIODIC_RELEASE = True", ["release-without-cap warning 1"]),
    (
        "SYSTEM_PERIODIC_RELEASE = time() - EnteredCurrentStatus > 600",
        ["release-without-cap warning 1"],
    ),
    (
        "SYSTEM_PERIODIC_RELEASE = HoldReasonCode == 13 || HoldReasonCode == 12 && NumHolds < 3",
        ["release-without-cap warning 1"],
    ),
    (
        "SYSTEM_PERIODIC_RELEASE_NAMES = io\nSYSTEM_PERIODIC_RELEASE_io = HoldReasonCode == 13",
        ["release-without-cap warning 2"],
    ),
    ("SYSTEM_PERIODIC_RELEASE = NumJobStarts < 5", ["release-without-cap info 1"]),
    ("SYSTEM_PERIODIC_RELEASE = False || (A || B) && NumHolds < 5", []),
    ("SYSTEM_PERIODIC_RELEASE = True\nSYSTEM_MAX_RELEASES = 10", []),
    ("SYSTEM_PERIODIC_RELEASE = True\nSYSTEM_PERIODIC_REMOVE = JobRunCount > 10", []),
]


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_one_file(check, either_way, text, expected):
    assert brief(check(text)) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("START = Cpus > 1 AND Memory > 1", ["does-not-parse critical 1"]),
        ("UPDATE_INTERVAL = 5 60", ["does-not-parse critical 1"]),
        ("START = Cpus) || (Memory", ["does-not-parse critical 1"]),
        ("CLASSAD_LIFETIME = 600 + 1", ["lifetime-too-short warning 1"]),
        ("DAGMAN_MAX_JOBS_IDEL = 9", ["misspelt-knob warning 1"]),
        (
            NO_PREEMPTION + "RANK = (TARGET.A =?= 1) + (TARGET.B == 1)",
            ["rank-undefined warning 2"],
        ),
        (
            "NEGOTIATOR_PRE_JOB_RANK = RemoteOwner =!= UNDEFINED\nPREEMPTION_REQUIREMENTS = True",
            ["idle-slots-not-preferred warning 1"],
        ),
    ],
)
def test_what_only_the_library_finds(check, request, text, expected):
    assert brief(check(text)) == expected
    request.getfixturevalue("no_library")
    assert check(text) == []


def test_fixes_name_what_was_meant(check):
    typo, group = check("NEGOTIATIOR_INTERVAL = 1\nGROUP_NAMES = physics\nGROUP_QUOTA_phsyics = 1")
    assert typo.fix == "Rename it to NEGOTIATOR_INTERVAL."
    assert "If physics was meant" in group.fix


def test_later_files_win(check):
    assert check("UPDATE_COLLECTOR_WITH_TCP = False", "update_collector_with_tcp = True") == []
    assert check(dump("STARTD", RANK), "RANK = 0") == []


def test_each_daemons_own_host_counts(check):
    manager = dump("COLLECTOR NEGOTIATOR", "CLASSAD_LIFETIME = 45\n" + NO_PREEMPTION)
    quick = dump("STARTD", "UPDATE_INTERVAL = 15\nCLASSAD_LIFETIME = 1\n" + RANK)
    assert check(manager, quick) == check(manager + quick) == []
    (found,) = check(quick, dump("STARTD", "UPDATE_INTERVAL = 20"), manager)
    assert (found.severity, found.file[-6:], found.line) == ("warning", "2.conf", 3)
    assert "1.conf, line 3" in found.problem


def test_a_default_of_an_absent_host_is_only_a_hint(check):
    assert brief(check(dump("COLLECTOR", "CLASSAD_LIFETIME = 45"))) == ["lifetime-too-short info 3"]


def test_plain_files_of_different_hosts(check):
    assert check("CLASSAD_LIFETIME = 45", "UPDATE_INTERVAL = 15", separate=True) == []
    files = "use ROLE : Execute\nUPDATE_INTERVAL = 600", "use ROLE : Execute\nUPDATE_INTERVAL = 60"
    assert check(*files) == []
    assert [found.check for found in check(*files, separate=True)] == ["lifetime-too-short"]


def test_a_quota_on_the_wrong_host(check):
    quota = "GROUP_NAMES = a\nGROUP_QUOTA_a = 1"
    assert check(dump("NEGOTIATOR", quota), dump("SCHEDD", quota)) == []
    (found,) = check(dump("NEGOTIATOR"), dump("SCHEDD", quota))
    assert "central manager" in found.fix


def test_includes_are_followed_and_commands_never_run(check, tmp_path):
    (tmp_path / "more").write_text("\nUPDATE_COLLECTOR_WITH_TCP = $(TCP)\ninclude : more")
    ran = tmp_path / "ran"
    results = check(f"TCP = false\ninclude : more\ninclude : touch {ran} |")
    assert brief(results) == [
        "include-not-read info 3",
        "syntax critical 3",
        "udp-updates warning 2",
    ]
    assert results[1].file == str(tmp_path / "more")
    assert not ran.exists()


@pytest.mark.parametrize(
    ("version", "text", "expected"),
    [
        ("25.14.1", "A = 1\nA += 2\nuse FEATURE : Librarian", []),
        ("25.0.1", "A += 2", ["misread-line warning 1"]),
        ("23.9.6", "use SECURITY : Recommended", ["syntax critical 1"]),
        ("23.9.6", "if version >= 24.0\nuse SECURITY : Recommended\nendif", []),
        ("8.8.17", "use FEATURE : VMware", []),
        ("26.0.1", "use FEATURE : YetToCome", []),
        (
            "24.0.1",
            "SYSTEM_PERIODIC_RELEASE = True\nSYSTEM_MAX_RELEASES = 3",
            ["release-without-cap warning 1"],
        ),
    ],
)
def test_a_file_is_judged_by_the_version_of_the_dump_before_it(check, version, text, expected):
    assert brief(check(dump("SCHEDD").replace("25.0.1", version), text)) == expected


def test_htcondor_wrote_a_dump_so_no_line_of_it_is_refused(check):
    assert check(dump("SCHEDD", "ROUTES = [ a = 1;\n]\nif x\nA = {{ b }}\n[me@ap ~]$ exit")) == []
