"""The tables and the gauges of slots, through Kafka."""

import json
import re

from scripts.devtools import free_port, http_get
from tests.reports.service import analysed, get, served, source_of
from tests.reports.test_tables import small_pool


def test_each_of_two_workers_lists_the_whole_pool(pool):
    pool.logs = small_pool(pool.folder / "logs")
    with served(source_of(analysed(pool.logs))) as url:
        expected = {name: get(f"{url}/api/{name}")[name] for name in ("slots", "machines", "jobs")}
    addresses = pool.address, f"127.0.0.1:{free_port()}"

    def listed(at):
        return {name: json.loads(http_get(f"http://{at}/api/{name}"))[name] for name in expected}

    def gauge(name):
        scrapes = "".join(http_get(f"http://{at}/metrics") for at in addresses)
        return list(map(float, re.findall(rf"^poolwatch_{name}{{.*}} (\S+)$", scrapes, re.M)))

    def is_shared_and_whole():
        return (
            all(gauge("partitions_owned"))
            and all(listed(at) == expected for at in addresses)
            and (sum(gauge("slots_advertised")), sum(gauge("slots_missing"))) == (21, 3)
        )

    with pool.worker() as one, pool.worker(listen=addresses[1]):
        with pool.shipper("--once") as shipper:
            assert shipper.wait() == 0
        one.wait_until(is_shared_and_whole, "both workers to list what analyze does")
