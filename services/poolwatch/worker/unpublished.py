"""Where the topic of findings may differ from one partition's last checkpoint.

Checkpoints hold a digest of each id's last record in the topic, and the offset up to which those
digests are known. So whatever a crash, a new setting or a replaced worker has left undone shows as
a difference, and nothing but differences is sent.
"""

from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from itertools import islice
from typing import Any
from zlib import crc32

from poolwatch.model.findings import FindingHeader
from poolwatch.reports.policy import Policy
from poolwatch.storage.checkpoint import Checkpoint, Published
from poolwatch.storage.store import Store

Digests = Mapping[str, Published | None]
"""By id. None is a record with no value."""


class Queue(IntEnum):
    NEWS = 0
    """It is new or gone, or its state, cause, severity or silence has changed."""
    TOUCHED = 1
    """Its subject has changed, so its count, words or evidence may have."""
    ROUND = 2
    """Only what other partitions add to it may have changed, such as `caused_by`."""


class Unpublished:
    def __init__(self, store: Store[Any]) -> None:
        self._store = store
        self.queues: list[dict[str, None]] = [{} for _ in Queue]
        self._unsorted: set[str] = set()
        self._policy: Policy | None = None

    @property
    def known_to(self) -> int:
        return self._store.ledger.published_to

    def note(self, checkpoint: Checkpoint) -> None:
        """Call it just before the store commits the checkpoint."""
        before, add = self._store.saved.rows, self._unsorted.add
        for key, row in checkpoint.rows.items():
            for version in before.get(key), row:
                for header in version.entry.headers if version else ():
                    add(header.id)
        self._unsorted.update(checkpoint.past)

    def sort(self, policy: Policy) -> None:
        """Queue what has been noted. Under another policy, any finding may be news."""
        published, (news, touched, _) = self._store.published, self.queues
        noted, self._unsorted = self._unsorted, set()
        for name in noted if policy is self._policy else noted | self._ids():
            known = published.get(name)
            if self.gist(name, policy) != (known and known.gist):
                news[name] = None
                continue
            news.pop(name, None)
            if not known:
                touched.pop(name, None)
            elif name in noted:
                touched[name] = None
        self._policy = policy

    def begin_round(self) -> None:
        if not self.queues[Queue.ROUND]:
            self.queues[Queue.ROUND] = dict.fromkeys(self._store.published)

    def next(self, queue: Queue, most: int) -> list[str]:
        return list(islice(self.queues[queue], most))

    def gist(self, name: str, policy: Policy) -> int | None:
        """A digest of what makes it news. None if the API does not show it."""
        saved = self._store.saved
        header: FindingHeader | None = saved.headers.get(name)
        if header is None and (past := saved.past.get(name)):
            header = past.header
        if header is None or header.detector in policy.hidden:
            return None
        is_silenced = bool(policy.silences and policy.silence(header))
        return _gist(policy.shown(header).open, header.cause, policy.severity(header), is_silenced)

    def differs(self, name: str, digest: Published | None) -> bool:
        known = self._store.published.get(name)
        return (known and known.value) != (digest and digest.value)

    def settle(self, digests: Digests, known_to: int) -> None:
        """The topic's last records before `known_to` are these."""
        self._keep(digests, known_to)
        for queue in self.queues:
            for name in digests:
                queue.pop(name, None)

    def find(self, values: Mapping[str, int | None], known_to: int) -> None:
        """Take the digests of records whose sending no checkpoint knows of."""
        found = {name: None if v is None else Published(-1, v) for name, v in values.items()}
        self._keep(found, known_to)
        self._unsorted.update(found)

    def forget(self) -> None:
        """The topic was made anew."""
        self.find(dict.fromkeys(self._store.published), 0)

    def _keep(self, digests: Digests, known_to: int) -> None:
        published = self._store.published
        for name, digest in digests.items():
            if digest and digest != published.get(name):
                published.put(name, digest)
            elif not digest and name in published:
                published.drop(name)
        self._store.ledger.published_to = known_to

    def _ids(self) -> set[str]:
        return {*self._store.saved.headers, *self._store.saved.past, *self._store.published}


@lru_cache(maxsize=1024)
def _gist(*parts: object) -> int:
    return crc32(repr(parts).encode())
