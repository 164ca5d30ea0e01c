"""Shippers and workers on three brokers, with silences, and with findings that age at the end."""

import json
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

from poolwatch.model.errors import UserError
from poolwatch.settings.schema import Settings
from poolwatch.web.client import Client
from scripts.devtools import Kafka, http_get, wait_until
from scripts.devtools.quorum import Quorum
from scripts.faults.launch import LEAP, LEAP_FILE
from scripts.faults.systems import Cluster

_SILENCED = ("eviction_loop", "stale_ad", "black_hole", "hold_*", "c*")


class Replicated(Cluster):
    FAULTS: ClassVar = {
        "kill_shipper": 4,
        "kill_worker": 4,
        "freeze_worker": 2,
        "add_worker": 2,
        "remove_worker": 2,
        "kill_leader": 3,
        "kill_controller": 2,
        "restart_in_turn": 1,
        "change_silence": 2,
    }

    def start(self, logs: Sequence[Path]) -> None:
        self._quorum = self._stack.enter_context(Quorum())
        self._silences: dict[str, str] = {}
        """The id of each that was confirmed, by its pattern of detectors."""
        self._start_on(self._quorum.brokers, logs)

    def kill_leader(self) -> None:
        self._lose(self._random.choice(self._quorum.leaders()))

    def kill_controller(self) -> None:
        self._quorum.leaders()
        self._lose(self._quorum.controller())

    def restart_in_turn(self) -> None:
        for node in self._quorum.nodes.values():
            self._quorum.leaders()
            node.stop()
            node.start()

    def change_silence(self) -> None:
        """A change that is refused may have been made, so it is tried until it is confirmed."""
        pattern = self._random.choice(_SILENCED)
        is_wanted = pattern not in self._silences

        def change() -> bool:
            self.check_running()
            client = Client(self._random.choice(list(self.servers)), Settings())
            try:
                listing = client.get(dict, "silences")
                made = [s["id"] for s in listing["silences"] if s["detector"] == pattern]
                for name in made:
                    client.delete(dict, "silences", name)
                if is_wanted:
                    body = {"detector": pattern, "for": "2d", "reason": "A fault run."}
                    self._silences[pattern] = client.post(dict, "silences", body=body)["id"]
                elif made and not listing["problem"]:
                    del self._silences[pattern]
            except UserError:
                return False
            return is_wanted == (pattern in self._silences)

        wait_until(change, "a silence to be changed", interval=1)

    def check_silences(self) -> None:
        for url in self.servers:
            listed = json.loads(http_get(f"{url}/api/silences"))["silences"]
            if (seen := {s["detector"]: s["id"] for s in listed}) != self._silences:
                self.complaints.append(f"{url} has the silences {seen}, not {self._silences}")

    def age(self) -> None:
        """The hosts' clock leaps ahead, and so does that of records stored from now on."""
        (fresh := self._folder / "fresh").write_text(str(time.time() + 2))
        fresh.replace(self._folder / LEAP_FILE)
        clock = self._folder / "clock"
        fresh.write_text((datetime.fromisoformat(clock.read_text()) + LEAP).isoformat())
        fresh.replace(clock)

    def _lose(self, node: Kafka) -> None:
        """Half the time it stays down until every partition is served without it."""
        node.kill()
        if self._random.random() < 0.5:
            time.sleep(8)
            self.wait_until_whole()
        node.start()


def forgotten(before: list[Any], now: list[Any]) -> list[str]:
    """Resolved findings must outlive their subjects, as they were or in a sum of lesser ones."""
    kept = {finding["id"]: finding for finding in now}
    sums = {(f["detector"], f["cause"]) for f in now if "day" in f["subject"]}
    found = []
    for old in (finding for finding in before if finding["state"] == "resolved"):
        new = kept.get(old["id"])
        if not new and (old["detector"], old["cause"]) not in sums:
            found.append(f"{old['id']} ({old['detector']}) is not among the past findings")
        elif new and (was := (old["cause"], old["count"])) != (new["cause"], new["count"]):
            found.append(
                f"{old['id']} ({old['detector']}) was {was}, and with age has become "
                f"{(new['cause'], new['count'])}"
            )
    return found
