"""A follower whose polls the test triggers, and logs whose entries are numbered."""

import os
from datetime import UTC, datetime, timedelta
from itertools import islice

from poolwatch.files.live import LiveLogs
from poolwatch.model.events import FileReadEvent, JobEvent, LogGapEvent, Watermark
from poolwatch.settings.schema import Settings
from poolwatch.storage.positions import PositionFile

HOST = "ap1.example.org"
START = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=2)


def stamp(number, form="%m/%d/%y %H:%M:%S"):
    return (START + timedelta(seconds=10 * number)).strftime(form)


def line(number):
    return (
        f"{stamp(number)} (pid:7) Started shadow for job {number}.0 on slot1@ep1.example.org "
        f"<192.0.2.21:9618> for alice, (shadow pid = {number})\n"
    )


def banner(pid, local="", at=0):
    lines = (
        "*" * 54,
        "** condor_schedd (CONDOR_SCHEDD) STARTING UP",
        "** /usr/sbin/condor_schedd",
        "** SubsystemInfo: name=SCHEDD type=SCHEDD(4) class=DAEMON(1)",
        f"** Configuration: subsystem:SCHEDD local:{local or '<NONE>'} class:DAEMON",
        f"** PID = {pid} RealUID = 0",
        "*" * 54,
    )
    return "".join(f"{stamp(at)} {text}\n" for text in lines)


def event(number):
    return (
        f"005 ({number:03}.000.000) {stamp(number, '%Y-%m-%d %H:%M:%S')} Job terminated.\n"
        "\t(1) Normal termination (return value 3)\n...\n"
    )


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


class Log:
    """A SchedLog. Its entries are about the jobs 1.0, 2.0 and so on."""

    entry = staticmethod(line)

    def __init__(self, path):
        self.path, self.count = path, 0

    @property
    def numbers(self):
        return list(range(1, self.count + 1))

    def write(self, count=3):
        for _ in range(count):
            self.count += 1
            append(self.path, self.entry(self.count))

    def rotate(self, scheme):
        for _ in self.rotating(scheme):
            pass

    def rotating(self, scheme):
        """Pauses wherever a reader could come between two steps."""
        old = f"{self.path}.old"
        if scheme == "stamped":
            old = f"{self.path}.{stamp(self.count, '%Y%m%dT%H%M%S')}"
        elif scheme != "old":
            old = f"{self.path}.1"
            numbers = [file.suffix[1:] for file in self.path.parent.glob(f"{self.path.name}.*")]
            for number in sorted(map(int, numbers), reverse=True):
                os.rename(f"{self.path}.{number}", f"{self.path}.{number + 1}")
                yield
        if scheme == "copied":
            text = self.path.read_text()
            for part in text[: len(text) // 3], text[len(text) // 3 :]:
                append(old, part)
                yield
            os.truncate(self.path, 0)
            return
        self._seal(old)
        yield
        os.rename(self.path, old)
        yield
        self._begin()

    def _seal(self, old):
        append(self.path, f'{stamp(self.count)} (pid:7) Saving log file to "{old}"\n')

    def _begin(self):
        append(self.path, f"{stamp(self.count)} (pid:7) Now in new log file {self.path}\n")


class UserLog(Log):
    entry = staticmethod(event)


class EventLog(UserLog):
    def __init__(self, path):
        super().__init__(path)
        self._sequence = self._before = self._size = 0
        self._begin()

    def _header(self, size):
        fields = (
            f"Global JobLog: ctime=1700000000 id=0.7.{self._sequence} sequence={self._sequence} "
            f"size={size} events=0 offset={self._before} event_off=0 max_rotation=1 creator_name=<>"
        )
        return f"008 (-01.-01.-01) {stamp(self.count, '%Y-%m-%d %H:%M:%S')} {fields:256}\n...\n"

    def _seal(self, old):
        self._size = self.path.stat().st_size
        with self.path.open("r+") as file:
            file.write(self._header(self._size))

    def _begin(self):
        self._sequence, self._before = self._sequence + 1, self._before + self._size
        append(self.path, self._header(0))


class Follower:
    """`sent` is all that went out. `jobs` and `gaps` are what a worker would keep of it."""

    def __init__(self, paths, state, host=HOST):
        self._paths, self.state = [str(path) for path in paths], state
        self._settings = Settings(host=host, timezone=["UTC"])
        self.sent, self.jobs, self.gaps, self.events = [], [], [], []
        self.mark, self.lines = None, {}
        self._applied = {}
        self.restart()

    def restart(self):
        """As after SIGKILL: only what was saved is left."""
        self._positions = PositionFile(self.state)
        self.logs = LiveLogs(self._paths, self._settings, (), self._positions.load())

    def poll(self, save=True, batches=None):
        for batch in islice(self.logs.poll(self._positions.save), batches):
            for sent in batch:
                self._take(sent)
        if save:
            self._positions.save(self.logs.positions())
        return self.jobs

    def _take(self, sent):
        if isinstance(sent, Watermark):
            self.mark = sent
        elif isinstance(sent, FileReadEvent):
            self.lines[sent.source] = max(sent.lines, self.lines.get(sent.source, 0))
        else:
            self.sent.append(sent)
            if (sent.offset, sent.index) > self._applied.get(sent.source, (-1, 0)):
                self._applied[sent.source] = sent.offset, sent.index
                self.events.append(sent)
                if isinstance(sent, LogGapEvent):
                    self.gaps.append(sent.text)
                elif isinstance(sent, JobEvent):
                    self.jobs.append(int(sent.job.partition(".")[0]))
