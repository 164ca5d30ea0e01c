"""Real servers and tools for the tests, the benchmarks and `scripts/stack`."""

from scripts.devtools.alertmanager import Alertmanager
from scripts.devtools.cache import ROOT, ToolError
from scripts.devtools.example import example_plugin
from scripts.devtools.kafka import Kafka
from scripts.devtools.net import free_port, http_get
from scripts.devtools.process import Process
from scripts.devtools.prometheus import Prometheus
from scripts.devtools.tools import tool
from scripts.devtools.waiting import wait_until

__all__ = [
    "ROOT",
    "Alertmanager",
    "Kafka",
    "Process",
    "Prometheus",
    "ToolError",
    "example_plugin",
    "free_port",
    "http_get",
    "tool",
    "wait_until",
]
