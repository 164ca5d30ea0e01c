"""The topics of one pool."""

import logging
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient
from kafka.errors import GroupAuthorizationFailedError, KafkaError, TopicAlreadyExistsError

from poolwatch.broker.connection import (
    BrokersAway,
    check_reachable,
    client_options,
    explain,
    noting_hang_ups,
)
from poolwatch.broker.creation import create_replicated
from poolwatch.broker.replication import make_safe
from poolwatch.broker.topic_settings import (
    CHANGELOG,
    COMPACTED,
    DEAD_LETTERS,
    EVENTS,
    check_settings,
)
from poolwatch.model.errors import START_ANEW, UserError
from poolwatch.model.events import StageName
from poolwatch.model.routing import STAGES, StagePartition
from poolwatch.settings.schema import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Topics:
    pool: str

    @property
    def group(self) -> str:
        return f"{self.pool}-poolwatch"

    @property
    def dead_letters(self) -> str:
        return f"{self.group}-dead-letters"

    @property
    def silences(self) -> str:
        return f"{self.group}-silences"

    @property
    def findings(self) -> str:
        return f"{self.group}-findings"

    def of(self, stage: StageName) -> str:
        return f"{self.group}-{stage}"

    def changelog(self, stage: StageName) -> str:
        return f"{self.group}-{stage}-changelog"


def findings_partition(place: StagePartition, partitions: int) -> int:
    """Each partition of each stage has its own, so that its owner is the only writer there."""
    return STAGES.index(place[0]) * partitions + place[1]


def ensure_topics(settings: Settings, for_worker: bool) -> int:
    """Create the topics that are missing, check the rest, and return the number of partitions."""
    options = client_options(settings)
    check_reachable(settings)
    try:
        with noting_hang_ups(settings), closing(KafkaAdminClient(**options)) as admin:
            return _ensure(admin, settings, for_worker)
    except KafkaError as error:
        lasting = any(word in type(error).__name__ for word in ("Sasl", "Auth", "Invalid"))
        raise (UserError if lasting else BrokersAway)(explain(error, settings)) from None


def ensure_compacted(settings: Settings, name: str, partitions: int) -> None:
    """For the topics that a worker can do without. Raises KafkaError or UserError."""
    replicas = settings.kafka.replication_factor
    with closing(KafkaAdminClient(**client_options(settings))) as admin:
        if not _partition_counts(admin, [name]):
            with suppress(TopicAlreadyExistsError):
                create_replicated(admin, name, partitions, COMPACTED, replicas)
        if (count := _await_creation(admin, [name])[name]) < partitions:
            raise UserError(f"the topic {name} has {count} partitions; give it {partitions}")
        check_settings(admin, {name: COMPACTED}, for_worker=True)


def _ensure(admin: Any, settings: Settings, for_worker: bool) -> int:
    topics, new = Topics(settings.pool), set[str]()
    wanted = {topics.of(stage): (stage != "pool", EVENTS) for stage in STAGES}
    if for_worker:
        wanted |= {topics.changelog(stage): (stage != "pool", CHANGELOG) for stage in STAGES}
        wanted[topics.dead_letters] = False, DEAD_LETTERS
    # The first topic settles the number for whoever else is creating them at this moment.
    first, partitions = topics.of("slots"), settings.kafka.partitions
    replicas = settings.kafka.replication_factor
    for names in [first], list(wanted):
        counts = _partition_counts(admin, names)
        if missing := [name for name in names if name not in counts]:
            new.update(missing)
            for name in missing:
                partitioned, configs = wanted[name]
                count = partitions if partitioned else 1
                with suppress(TopicAlreadyExistsError):
                    create_replicated(admin, name, count, configs, replicas)
            counts = _await_creation(admin, names)
        partitions = counts[first]
    for name, (partitioned, _) in wanted.items():
        if name != topics.dead_letters and counts[name] != (
            need := partitions if partitioned else 1
        ):
            raise UserError(
                f"the topic {name} has {counts[name]} partitions and must have {need}; "
                f"topics cannot be resized, so {START_ANEW}"
            )
    unseen = check_settings(admin, {name: kind for name, (_, kind) in wanted.items()}, for_worker)
    if for_worker and (unseen := [name for name in unseen if name not in new]):
        log.warning(
            "cannot check the settings of %s, where a wrong one can lose state; allow this user "
            "DescribeConfigs",
            ", ".join(unseen),
        )
    if for_worker:
        _check_group(admin, topics.group)
        make_safe(admin, list(wanted), replicas_are_chosen=replicas > 0)
    return partitions


def _check_group(admin: Any, group: str) -> None:
    """Faust would try to join a forbidden group for ever, and say nothing."""
    try:
        admin.list_group_offsets(group)
    except GroupAuthorizationFailedError:
        raise
    except KafkaError:
        pass  # A new cluster has no coordinator yet, and Faust waits for one.


def _await_creation(admin: Any, names: list[str]) -> dict[str, int]:
    for _ in range(150):
        if len(counts := _partition_counts(admin, names)) == len(names):
            return counts
        time.sleep(0.1)
    raise BrokersAway(f"Kafka has not finished creating {', '.join(names)}; try again")


def _partition_counts(admin: Any, names: list[str]) -> dict[str, int]:
    # Asking for a topic by name could have the broker create it, with the wrong settings.
    existing = set(admin.list_topics()) & set(names)
    described = admin.describe_topics(sorted(existing)) if existing else []
    return {topic["name"]: len(topic["partitions"]) for topic in described if topic["partitions"]}
