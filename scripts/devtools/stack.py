"""Runs Kafka, a worker, a shipper and Prometheus on loopback, until it is stopped."""

import argparse
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from scripts.devtools import ROOT, Kafka, Process, Prometheus, ToolError, http_get, pools
from scripts.devtools.net import is_free

RECORDING = "evict-preempt-expression"
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> int:
    options = _parser().parse_args()
    for number in _SIGNALS:
        signal.signal(number, _interrupt)
    try:
        with ExitStack() as stack:
            _watch(_start(stack, options))
    except KeyboardInterrupt:
        return 0
    except (ToolError, AssertionError) as error:
        # Each process adds its last lines as it is stopped; the first are those of the culprit.
        print(error, *getattr(error, "__notes__", [])[:1], sep="\n", file=sys.stderr)
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("scripts/stack", description=__doc__)
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help=f"logs to follow (default: the recording {RECORDING}), or `kafka` for only the broker",
    )
    parser.add_argument("--config", metavar="FILE", help="settings for the worker and the shipper")
    parser.add_argument("--timezone", metavar="ZONE", help="the zone of the logs in PATH")
    for name, port in (("kafka", 9092), ("worker", 9680), ("prometheus", 9090)):
        parser.add_argument(
            f"--{name}-port", type=int, default=port, metavar="PORT", help=f"default: {port}"
        )
    return parser


def _start(stack: ExitStack, options: argparse.Namespace) -> list[Process]:
    """Starts everything, and returns the processes that should go on running."""
    only_kafka = options.paths == ["kafka"]
    for name in ["kafka"] if only_kafka else ["kafka", "worker", "prometheus"]:
        if not is_free(port := getattr(options, f"{name}_port")):
            raise ToolError(f"port {port} is in use; free it, or give --{name}-port")

    kafka = stack.enter_context(Kafka(options.kafka_port))
    _say(f"Kafka       {kafka.brokers}")
    if only_kafka:
        return [kafka.process]

    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="poolwatch-stack-")))
    _say(f"Logs        {folder}")

    def poolwatch(command: str, *arguments: object) -> Process:
        common = ["--brokers", kafka.brokers, "--state-dir", folder / command]
        if options.config:
            common += ["--config", options.config]
        log = folder / f"{command}.log"
        return stack.enter_context(Process.poolwatch(command, *common, *arguments, log=log))

    address = f"127.0.0.1:{options.worker_port}"
    worker = poolwatch("worker", "--listen", address)
    rules = sorted(ROOT.glob("deploy/prometheus/*.rules.yml"))
    prometheus = stack.enter_context(
        Prometheus([address], rule_files=rules, interval=5, port=options.prometheus_port)
    )
    worker.wait_until(lambda: http_get(f"http://{address}/readyz") is not None, "it was ready")
    running = [kafka.process, worker, prometheus.process]

    if options.paths:
        zone = ["--timezone", options.timezone] if options.timezone else []
        running.append(poolwatch("ship", *zone, *options.paths))
    else:
        logs = pools.copy_logs(RECORDING, folder / RECORDING)
        shipper = poolwatch("ship", "--once", "--timezone", "UTC", logs)
        shipper.wait_until(lambda: shipper.returncode == 0, "the recording was shipped")
    _say(f"Findings    http://{address}/")
    _say(f"Metrics     http://{address}/metrics")
    _say(f"Prometheus  {prometheus.url}/")
    return running


def _watch(processes: list[Process]) -> None:
    _say("Ready. Ctrl-C stops everything and deletes its data.")
    while all(process.running for process in processes):
        time.sleep(0.5)
    for process in processes:
        if not process.running:
            last = process.output().splitlines()[-30:]
            raise ToolError("\n".join([f"{process.name} exited with {process.returncode}:", *last]))


def _interrupt(*_: object) -> None:
    # A second signal must not cut the clean-up short.
    for number in _SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _say(line: str) -> None:
    print(line, flush=True)


if __name__ == "__main__":
    sys.exit(main())
