"""The yardstick for the worker: a Faust agent that writes a table row for each event.

`python -m benchmarks.plain_agent BROKERS NAME EVENTS` reads so many events from the topic NAME,
and prints how many it took in a CPU-second.
"""

import asyncio
import os
import sys
import time
from typing import Any

import faust
import orjson

from benchmarks.stream import PARTITIONS


async def main(brokers: str, name: str, events: int) -> None:
    app = faust.App(
        name,
        broker=f"kafka://{brokers}",
        store="memory://",
        topic_partitions=PARTITIONS,
        topic_disable_leader=True,
        producer_linger=0.02,
        producer_max_batch_size=1 << 18,
        stream_recovery_delay=0.1,
        web_enabled=False,
    )
    counts = app.Table("counts", default=int)

    async def count(stream: Any) -> None:
        began, seen = None, 0
        async for record in stream:
            began = began or time.process_time()
            event = orjson.loads(record)
            counts[event.get("job") or event["host"]] += 1
            if (seen := seen + 1) == events:
                await app.producer.flush()
                print(events / (time.process_time() - began), flush=True)
                os._exit(0)

    app.agent(app.topic(name, key_serializer="raw", value_serializer="raw"))(count)
    await app.start()
    await asyncio.sleep(600)
    sys.exit("the events did not all arrive")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3])))
