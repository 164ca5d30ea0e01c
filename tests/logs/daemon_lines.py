"""Messages of each daemon in the shapes that versions 6.7 to 25 give them, and what they mean."""

from poolwatch.model import events as e

OLD = "<192.0.2.7:32771>"
NEW = "<192.0.2.7:9618?addrs=192.0.2.7-9618&alias=ep.example.org&noUDP&sock=startd_1_a>"
V6 = "<[2001:db8::7]:9618?addrs=[2001-db8--7]-9618&noUDP>"
AP = "<192.0.2.1:9618?addrs=192.0.2.1-9618&alias=ap.example.org&noUDP&sock=schedd_1_a>"
EP = "ep.example.org"
SLOT = f"slot1@{EP}"
STARTED = f"Started shadow for job 7.0 on {SLOT} {NEW} for ada@example.org, (shadow pid = 42)"
SWEEP = "Housekeeper:  Ready to clean old ads"


def a(kind, /, **fields):
    return kind, fields


def says(what, slot="slot1"):
    return a(e.SlotSignalledEvent, slot=slot, what=what)


def disturbed(what):
    return a(e.RunDisturbedEvent, job="7.0", what=what)


def ended(outcome, **fields):
    return a(e.RunEndedEvent, job="7.0", outcome=outcome, **fields)


RUN = a(e.RunStartedEvent, job="7.0", machine=EP, slot="slot1")
RUN_BY_ADDRESS = a(e.RunStartedEvent, job="7.0", machine="192.0.2.7", slot="")

# Each case is messages, one to a line, and then the events that they give.
WITHDRAWN = a(e.SlotAdEvent, what="withdrawn")
CASES = {
    "startd": [
        ("attempt to connect to <192.0.2.2:9618> failed: No route to host (connect errno = 113).\n"
         "ERROR: SECMAN:2003:TCP connection to collector CM.example.org failed.\n"
         "Failed to start non-blocking update to <192.0.2.2:9618>.",
         a(e.CollectorMissedEvent, machine="cm.example.org", address="192.0.2.2",
           how="no_connection"), a(e.UpdateFailedEvent)),
        ("condor_read() failed: recv(fd=5) returned -1, errno = 104 Connection reset by peer, "
         "reading 5 bytes from collector at <192.0.2.2:9618>.",
         a(e.CollectorMissedEvent, machine="192.0.2.2", how="refused")),
        ("condor_read(): timeout reading 5 bytes from collector cm.example.org.",
         a(e.CollectorMissedEvent, machine="cm.example.org", how="no_answer")),
        ("slot1: Request to claim resource refused.", a(e.ClaimFailedEvent, witness="startd")),
        ("Starter pid 7 exited with status 44", a(e.DiskFullEvent, volume="log", stated=False)),
        ("vm2: Changing state: Owner -> Unclaimed",
         a(e.SlotChangedEvent, slot="vm2", state="Unclaimed", activity="")),
        ("Changing activity: Idle -> Busy",
         a(e.SlotChangedEvent, slot="slot1", state="", activity="Busy")),
        ("slot1_12: Changing state and activity: Claimed/Busy -> Preempting/Vacating",
         a(e.SlotChangedEvent, slot="slot1_12", state="Preempting", activity="Vacating")),
        ("slot1.3: Changing state: Unclaimed -> Delete", a(e.SlotChangedEvent, slot="slot1.3")),
        ("slot1_3: Slot slot1_3 no longer needed, deleting",
         a(e.SlotChangedEvent, slot="slot1_3", state="Delete")),
        ("slot1_3: Changing state: Unclaimed -> Delete\n"
         "slot1_3: Slot slot1_3 no longer needed, deleting",
         a(e.SlotChangedEvent, slot="slot1_3", state="Delete")),
        ("slot1[100.0]: State change: PREEMPT is TRUE.", says("preempt_policy")),
        ("cpu4: Changing activity: Busy -> Retiring", a(e.SlotChangedEvent, slot="cpu4")),
        (f"vm1: Received match {OLD}#1100000000#4\nvm1: Remote owner is ada@example.org\n"
         "vm1: Got activate_claim request from shadow (<192.0.2.1:40001>)\n"
         "vm1: Remote job ID is 7.0",
         a(e.SlotActivatedEvent, slot="vm1", job="7.0", address="192.0.2.1", owner="ada")),
        ("slot2: Got activate_claim request from shadow (2001:db8::1)\n"
         "slot2: Remote job ID is 7.0",
         a(e.SlotActivatedEvent, slot="slot2", address="2001:db8::1", owner="")),
        ("slot1_1: \tCpus: 2.000000, Memory: 128, Swap: 0.00%, Disk: 0.00%",
         a(e.SlotSizedEvent, slot="slot1_1", cpus=2.0, memory=128)),
        ("slot1: State change: preempting claim based on machine rank", says("machine_rank")),
        ("slot1: State change: preempting claim based on machine rank of fetched work.",
         says("machine_rank")),
        ("vm1: State change: preempting claim based on user priority",
         says("user_priority", "vm1")),
        ("State change: PREEMPT is TRUE", says("preempt_policy")),
        ("slot1: State change: PREEMPT is TRUE.", says("preempt_policy")),
        ("slot1: State change: PREEMPT is TRUE reverting to Unclaimed/Idle",),
        ("slot1: State change: WANT_HOLD is TRUE", says("hold")),
        ("slot1: State change: WANT_HOLD is FALSE",),
        ("slot1: State change: received VACATE_CLAIM_FAST command", says("vacate_command")),
        ("State change: received VACATE_ALL_CLAIMS command", says("vacate_command", "")),
        ("slot1: State change: claim lease expired (condor_schedd gone?)", says("lease_expired")),
        ("slot1: State change: claim lease expired (condor_schedd gone?), evicting claim",
         says("lease_expired")),
        ("slot1: State change: claim no longer recognized by the schedd - removing claim",
         says("lease_expired")),
        ("slot1: State change: unretiring because no preempting claim exists.", says("unretired")),
        ("slot1: State change: starter exited : Resource.cpp(1111) Claimed/Busy",
         says("starter_exited")),
        ("Starter pid 9 died on signal 9 (Killed)\nslot1: State change: starter exited",
         says("starter_died")),
        ("slot1: State change: received RELEASE_CLAIM command",),
        ("slot1: New claim has sufficient rank, preempting current claim.",),
        ("slot1: Called deactivate_claim_job_done()", says("released")),
        ("Initiating graceful draining.", says("drain", "")),
        ("slot1: State change: slot is no longer draining.", says("drain_over", "")),
        ("shutdown fast", says("startd_shutdown", "")),
        ("startd exiting because of fatal exception.", says("startd_shutdown", "")),
        ("Error evaluating rank.", a(e.PolicyFailedEvent, slot="", knob="RANK", expression="")),
        ('slot1: Error evaluating machine rank expression: (Group == "a") * 20',
         a(e.PolicyFailedEvent, slot="slot1", knob="RANK", expression='(Group == "a") * 20')),
        ("slot1: Can't evaluate PREEMPT in the context of following ads",
         a(e.PolicyFailedEvent, knob="PREEMPT")),
        ("Error sending update to collector(s)", a(e.UpdateFailedEvent, daemon="STARTD")),
        (f"Failed to start non-blocking update to {AP}.", a(e.UpdateFailedEvent)),
        ("Got SIGHUP.  Re-reading config files.", a(e.DaemonConfiguredEvent, version="")),
        ("Reconfiguring all managed daemons.", a(e.DaemonConfiguredEvent, version="")),
        ("** $CondorVersion: 23.9.6 2024-08-08 BuildID: 1 $", a(e.DaemonConfiguredEvent,
            daemon="STARTD", version="23.9.6")),
        ("** condor_startd.exe (CONDOR_STARTD) STARTING UP", a(e.DaemonStartedEvent,
            daemon="STARTD")),
        ("**** condor_startd (condor_STARTD) EXITING WITH STATUS 0",
         a(e.DaemonExitedEvent, daemon="STARTD", how="planned")),
        ("**** condor_startd (condor_STARTD) pid 5 EXITING WITH STATUS 1",
         a(e.DaemonExitedEvent, how="fatal_error")),
        ('ERROR "Bad "START" value" at line 9 in file /src/startd.cpp',
         a(e.DaemonExitedEvent, how="fatal_error", detail='Bad "START" value', witness="self")),
        (f"DaemonCore: Command Socket at {OLD}", a(e.AddressNamedEvent, address="192.0.2.7")),
        (f"DaemonCore: command socket at {V6}", a(e.AddressNamedEvent, address="2001:db8::7")),
        ("DaemonCore: command socket at <127.0.0.1:9618>",),
    ],
    "schedd": [
        *(("condor_read(): Socket closed abnormally when trying to read 5 bytes from "
           "<192.0.2.2:42199>, errno=110 Connection timed out\n"
           f"{whose}Socket activated, but could not read command",
           a(e.CollectorMissedEvent, machine="192.0.2.2", how="no_connection"))
          for whose in ("", "Negotiator ")),
        (f"Request was NOT accepted for claim {SLOT} {NEW} for ada 7.0",
         a(e.ClaimFailedEvent, machine=EP, job="7.0", how="refused", in_a_row=1)),
        (f"Failed to send REQUEST_CLAIM to startd {OLD} for ada: SECMAN:2003:TCP connection failed",
         a(e.ClaimFailedEvent, machine="192.0.2.7", how="unreachable")),
        ('ERROR "write to /q/job_queue.log failed, errno = 28" at line 7 in file log.cpp',
         a(e.DaemonExitedEvent), a(e.DiskFullEvent, volume="spool", path="/q/job_queue.log")),
        ('ERROR "write to /q/job_queue.log failed, errno = 280" at line 7 in file log.cpp',
         a(e.DaemonExitedEvent)),
        (f'Started shadow for job 7.0 on "{OLD}", (shadow pid = 42)', RUN_BY_ADDRESS),
        (f'Started shadow for job 7.0 on "{OLD}#1100000000#4", (shadow pid = 42)', RUN_BY_ADDRESS),
        (STARTED, a(e.RunStartedEvent, job="7.0", machine=EP, slot="slot1", owner="ada")),
        (f"Started shadow for job 7.0 on {EP} {OLD} for ada, (shadow pid = 42)",
         a(e.RunStartedEvent, machine=EP, slot="")),
        (f"Started shadow for job 7.0 on {SLOT} {NEW}#1700000000#4#... for ada, (shadow pid = 42)",
         a(e.RunStartedEvent, machine=EP, slot="slot1", owner="ada")),
        (f"Started shadow for job 7.0 on slot1@glidein_9@{EP} {NEW} for ada, (shadow pid = 42)",
         RUN),
        (f"Started shadow for job 7.0 on {NEW} for ada, (shadow pid = 42)",
         disturbed("reconnected")),
        (f"match ({SLOT} {NEW} for ada) switching to job 7.0\nShadow pid 42 switching to job 7.0.",
         RUN),
        ("Shadow pid 42 switching to job 7.0.", a(e.RunStartedEvent, job="7.0", machine="")),
        ("Shadow pid 42 for job 7.0 exited with status 100", ended("completed")),
        ("Shadow pid 42 for job 7.0 reports job exit reason 115.", ended("completed")),
        ("Shadow pid 42 for job 7.0 exited with status 107", ended("evicted")),
        ("Shadow pid 42 for job 7.0 exited with status 112", ended("held")),
        ("Shadow pid 42 for job 7.0 exited with status 116", ended("lost")),
        ("Shadow pid 42 for job 7.0 exited with status 4", ended("exception")),
        ("Shadow pid 42 for job 7.0 exited with status 108", disturbed("never_started")),
        ("Local starter pid 42 for job 7.0 exited with status 100",),
        (f"{STARTED}\nShadow pid 42 died with signal 11 (Segmentation fault)",
         RUN, ended("lost", cause="shadow_died")),
        (f"{STARTED}\nShadow pid 42 successfully killed because it was hung.",
         RUN, ended("lost", cause="shadow_died")),
        (f"{STARTED}\nSent signal 9 to shadow [pid 42] for job 7.0\n"
         "Sent signal 9 to shadow [pid 43] for job 8.0\nShadow pid 42 died with signal 9", RUN),
        (f"{STARTED}\nMatch record ({SLOT} {NEW} for ada, 7.0) deleted",
         RUN, disturbed("match_deleted")),
        (f"Match record ({SLOT} {NEW} for ada, 7.-1) deleted",),
        (f"{STARTED}\n** condor_schedd (CONDOR_SCHEDD) STARTING UP",
         RUN, a(e.DaemonStartedEvent), disturbed("schedd_restarted")),
        ("Job 7.0 put on hold: by policy", a(e.JobHeldEvent, job="7.0", reason="by policy")),
        ("Job 7.0 released from hold: via condor_release", a(e.JobReleasedEvent, job="7.0")),
    ],
    "shadow": [
        (f"(7.0) (42): Request to run on {OLD} was ACCEPTED", RUN_BY_ADDRESS),
        (f"(7.0) (42):Request to run on  {OLD} was ACCEPTED", RUN_BY_ADDRESS),
        (f"(7.0) (42): Request to run on {SLOT} {NEW} was ACCEPTED", RUN),
        (f"(7.0) (42): Request to run on {SLOT} {NEW} was REFUSED", disturbed("never_started")),
        (f"(7.0) (42): Request to run on {SLOT} {NEW} was DELAYED (previous job still being",),
        ("Initializing a PARALLEL shadow for job 7.0"
         + f"\n(7.0) (42): Request to run on {SLOT} {NEW} was ACCEPTED" * 2, RUN),
        ("(7.0) (42): Job 7.0 terminated: exited with status 3", ended("completed", exit_code=3)),
        ("(7.0) (42): Job 7.0 terminated: killed by signal 9", ended("completed", signal=9)),
        ("(7.0) (42): Job 7.0 is being evicted", ended("evicted", machine="")),
        (f"(7.0) (42)>(43): Job 7.0 is being evicted from {SLOT}", ended("evicted", machine=EP)),
        (f"(7.0) (42>43): Job 7.0 is being evicted from {SLOT}", ended("evicted", slot="slot1")),
        ("(7.0) (42): Job 7.0 is being removed: by policy", ended("removed")),
        ("(7.0) (42): Job 7.0 is being put back in the job queue: OnExitRemove", ended("requeued")),
        ("(7.0) (42): Job 7.0 going into Hold state: no input",
         a(e.JobHeldEvent, reason="no input", hold_code=None)),
        ("(7.0) (42): Job 7.0 going into Hold state (code 34,102): too much memory",
         a(e.JobHeldEvent, reason="too much memory", hold_code=34, hold_subcode=102)),
        (f'(7.0) (42): ERROR "Error from {SLOT}: no room" at line 5 in file pseudo_ops.cpp',
         ended("exception", machine=EP, reason=f"Error from {SLOT}: no room")),
        (f'(7.0) (42): ERROR "Error from starter on vm1@{EP}: no room" at line 5 in file p.C',
         ended("exception", machine=EP, slot="vm1")),
        ('(?.?) (42): ERROR "no job ad" at line 5 in file shadow.cpp',),
        (f"(7.0) (42): Can no longer talk to condor_starter {OLD}", disturbed("disconnected")),
        ("(7.0) (42): Reconnect SUCCESS: connection re-established", disturbed("reconnected")),
        ("(7.0) (42): Reconnect FAILED: Job disconnected too long: JobLeaseDuration (20 seconds)",
         ended("lost", cause="lease_expired")),
        ("(7.0) (42): Reconnect FAILED: Job not found at execution machine",
         ended("lost", cause="starter_died")),
        ("(7.0) (42): Reconnect FAILED: Claim not found at execution machine",
         ended("lost", cause="")),
        ("(7.0) (42): Got SIGTERM. Performing graceful shutdown.", disturbed("vacating")),
    ],
    "starter": [
        (f"Communicating with shadow {AP}\nCommunicating with shadow {AP}",
         a(e.AddressNamedEvent, address="192.0.2.1", name="ap.example.org")),
        (f"Communicating with shadow {OLD}\nStarting a VANILLA universe job with ID: 7.0\n"
         "Create_Process succeeded, pid=9\nProcess exited, pid=9, status=1",),
        ("Starting a VANILLA universe job with ID: 7.0\n"
         "Create_Process(/bin/a,1 2, ...) failed: (errno=8: 'Exec format error')\n"
         "Failed to start job, exiting",
         a(e.StarterFailedEvent, job="7.0",
           reason="Create_Process(/bin/a,[redacted], ...) failed: (errno=8: 'Exec format error')")),
        ("Starting a VANILLA universe job with ID: 7.0\nCreate_Process succeeded, pid=9\n"
         "unhandled job exit: pid=8, status=0\nCreate_Process succeeded, pid=10\n"
         "unhandled job exit: pid=9, status=21760", a(e.StarterCheckpointedEvent, job="7.0")),
        ("Starting a VANILLA universe job with ID: 7.0\n"
         "Requesting guidance from the shadow about CheckpointTaken...",
         a(e.StarterCheckpointedEvent, job="7.0")),
        ("ERROR: of an earlier job\nStarting a VANILLA universe job with ID: 7.0\n"
         "Failed to start job, exiting", a(e.StarterFailedEvent, reason="")),
    ],
    "master": [
        ("The STARTD (pid 5) exited with status 4",
         a(e.DaemonExitedEvent, daemon="STARTD", how="fatal_error", witness="master")),
        ("The SCHEDD (pid 5) died due to signal 11 (Segmentation fault)",
         a(e.DaemonExitedEvent, daemon="SCHEDD", how="signal")),
        ("The STARTD (pid 5) died due to exception ACCESS_VIOLATION",
         a(e.DaemonExitedEvent, how="signal")),
        ("The STARTD (pid 5) was killed because it was no longer responding",
         a(e.DaemonExitedEvent, how="hung")),
        ("The STARTD (pid 5) exited with status 99 (daemon will not restart automatically)",
         a(e.DaemonExitedEvent, how="planned")),
        ("Sent SIGKILL to STARTD (pid 5) and all its children.\n"
         "The STARTD (pid 5) died due to signal 9", a(e.DaemonExitedEvent, how="planned")),
        ("Sent SIGTERM to STARTD (pid 4)\nThe STARTD (pid 5) died due to signal 9",
         a(e.DaemonExitedEvent, how="signal")),
    ],
    "negotiator": [
        ("Couldn't fetch ads: communication error\nAborting negotiation cycle",
         a(e.CycleAbortedEvent)),
        ("condor_read(): timeout reading 5 bytes from schedd ada@example.org.\n"
         f"    Failed to send NEGOTIATE command to ada@example.org ({AP})\n"
         f"    Failed to connect to bo@example.org ({AP})",
         a(e.ScheddMissedEvent, machine="ap.example.org", how="no_answer", owner="ada")),
        ("---------- Started Negotiation Cycle ----------\n"
         "---------- Finished Negotiation Cycle ----------",
         a(e.CycleStartedEvent), a(e.CycleFinishedEvent)),
        ("NEGOTIATOR_INTERVAL = 300 sec", a(e.NegotiatorConfiguredEvent, interval=300)),
        (f"      Matched 7.0 ada@x <192.0.2.1:9> preempting none {OLD}\n"
         f"      Successfully matched with vm1@{EP}",
         a(e.MatchedEvent, job="7.0", schedd="192.0.2.1", machine=EP, slot="vm1", victim="")),
        (f"      Matched 7.0 ada@x {AP} preempting bob@x (AccountingGroup=g.bob@x) {NEW} {SLOT}\n"
         f"      Successfully matched with {SLOT}",
         a(e.MatchedEvent, schedd="ap.example.org", machine=EP, address="192.0.2.7",
             victim="bob@x")),
        (f"      Matched 7.0 ada@x {AP} preempting none {NEW} {SLOT} (offline)",
         a(e.MatchedEvent, slot="slot1")),
        (f"      Rejected 7.0 group_a.ada@x {AP}: PREEMPTION_REQUIREMENTS == False ",
         a(e.RejectedEvent, job="7.0", owner="group_a.ada",
             reason="PREEMPTION_REQUIREMENTS == False")),
        (f"      Rejected 7.0 ada@x {OLD}: no match found",
         a(e.RejectedEvent, schedd="192.0.2.7", reason="no match found")),
    ],
    "collector": [
        (f'StartdAd     : Inserting ** "< vm1@{EP} , 192.0.2.7 >"',
         a(e.AdHeardEvent, machine=EP, daemon="STARTD", ad=f"vm1@{EP}", new=True,
             address="192.0.2.7"),
         a(e.SlotAdEvent, machine=EP, slot="vm1", what="heard", address="192.0.2.7")),
        (f'MachineSlotAd: Inserting ** "< {SLOT} >"', a(e.AdHeardEvent, machine=EP,
            daemon="STARTD"), a(e.SlotAdEvent, what="heard")),
        (f'MachineSlotAd: Inserting ** "< slot1_2@{EP} >"', a(e.SlotAdEvent, slot="slot1_2")),
        (f'MachinePvtAd : Inserting ** "< slot1_2@{EP} >"',),
        (f'MachineSlotAd: Updating ... "< slot1@big@{EP} >"',
         a(e.SlotAdEvent, machine=EP, slot="slot1@big", what="heard")),
        (f'\t\t**** Removed(1) Machine ad(s): "< slot1_2@{EP} >"', WITHDRAWN),
        (f'\t\t**** Removed(1) MachinePrivate ad(s): "< slot1_2@{EP} >"',),
        ("** condor_collector (CONDOR_COLLECTOR) STARTING UP", a(e.DaemonStartedEvent),
         a(e.SlotAdsLapsedEvent, unless_heard_since=None)),
        ('SubmittorAd  : Inserting ** "< ada@xap.example.org , 192.0.2.1 >"',),
        (f'MasterAd     : Updating ... "< {EP} >"', a(e.AdHeardEvent, daemon="MASTER", new=False),
         a(e.CollectorHeardEvent)),
        (f"{SWEEP}\n\tCleaning StartdAds ..."
         + f'\n\t\t**** Removing stale ad: "< {SLOT} , 192.0.2.7 >"' * 2
         + "\nHousekeeper:  Done cleaning",
         a(e.CollectorAliveEvent), a(e.AdExpiredEvent, machine=EP, daemon="STARTD", ad=SLOT),
         a(e.SlotAdEvent, what="expired"), a(e.SweepEndedEvent, machine=EP, machines=1)),
        (f'{SWEEP}\n\tCleaning MasterAds ...\n\t\t**** Removing stale ad: "< {EP} >"',
         a(e.CollectorAliveEvent), a(e.AdExpiredEvent, daemon="MASTER")),
        (f'{SWEEP}\n\tCleaning SubmittorAds ...\n\t\t**** Removing stale ad: "< ada@x >"',
         a(e.CollectorAliveEvent)),
        (f'Got INVALIDATE_STARTD_ADS\n\t\t**** Removing stale ad: "< vm1@{EP} , 192.0.2.7 >"',
         a(e.AdWithdrawnEvent, machine=EP, daemon="STARTD"), WITHDRAWN),
        (f'Got INVALIDATE_STARTD_ADS\n\t\t**** Removed(1) ad(s): "< {SLOT} , 192.0.2.7 >"',
         a(e.AdWithdrawnEvent, ad=SLOT), WITHDRAWN),
        (f'Got INVALIDATE_STARTD_ADS\n\t\t**** Removed(1) stale ad(s): "< {SLOT} , 192.0.2.7 >"',
         a(e.AdWithdrawnEvent, ad=SLOT), WITHDRAWN),
        (f'\t\t**** Removed(1) Machine (sim) ad: "< {SLOT} >"', a(e.AdWithdrawnEvent,
            daemon="STARTD"), WITHDRAWN),
        (f'Got INVALIDATE_MASTER_ADS\n\t\t**** Invalidating ad: "< {EP} >"',
         a(e.AdWithdrawnEvent, daemon="MASTER")),
        (f"DaemonCore: PERMISSION DENIED to unknown user from host {OLD} for command 0 "
         "(UPDATE_STARTD_AD)",
         a(e.PeerRefusedEvent, address="192.0.2.7", why="not_authorized", user="unknown user")),
        ("PERMISSION DENIED to ada@x from host 192.0.2.7 for command 0 (UPDATE_STARTD_AD), access "
         "level ADVERTISE_STARTD: reason: no matching ALLOW entry",
         a(e.PeerRefusedEvent, command="UPDATE_STARTD_AD", level="ADVERTISE_STARTD")),
        (f"DaemonCore: PERMISSION DENIED for 0 (UPDATE_STARTD_AD) via UDP from host {OLD}",
         a(e.PeerRefusedEvent, address="192.0.2.7", command="UPDATE_STARTD_AD")),
        ("DC_AUTHENTICATE: required authentication of 192.0.2.7 failed: AUTHENTICATE:1003:Failed",
         a(e.PeerRefusedEvent, address="192.0.2.7", why="not_authenticated")),
        ("DC_AUTHENTICATE: required authentication of 192.0.2.7 failed: AUTHENTICATE:1002:Fail",),
    ],
    "other": [
        ("** condor_shared_port (CONDOR_SHARED_PORT) STARTING UP",
         a(e.DaemonStartedEvent, daemon="SHARED_PORT")),
    ],
}  # fmt: skip
