"""Writes the chart's values.schema.json: `python -m scripts.chart_schema`.

The `settings` value follows poolwatch's own settings, so that a misspelt one fails the install
and not the pods.
"""

import json
from pathlib import Path
from typing import Any

from msgspec import inspect

from poolwatch.settings.schema import Settings

Schema = dict[str, Any]

FILE = Path(__file__).resolve().parents[1] / "deploy/helm/poolwatch/values.schema.json"

# The chart sets these from other values. Secrets among them would land in a ConfigMap.
_SET_BY_THE_CHART = {
    *("pool", "host", "brokers", "state_dir", "listen", "advertise", "plugin_dirs"),
    *("kafka.security_protocol", "kafka.ca_file", "kafka.cert_file", "kafka.key_file"),
    *("kafka.sasl_mechanism", "kafka.username", "kafka.password", "kafka.password_file"),
    *("api.token", "api.token_file", "api.allow_anonymous", "api.page_url"),
}

_TEXT = {"type": "string"}
_NAME = {"type": "string", "minLength": 1}
_SWITCH = {"type": "boolean"}
_PORT = {"type": "integer", "minimum": 1, "maximum": 65535}
_TEXT_MAP = {"type": "object", "additionalProperties": _TEXT}
# Kubernetes's own structures, which the API server checks.
_OBJECT = {"type": "object"}
_OBJECTS = {"type": "array", "items": _OBJECT}


def render() -> str:
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", **_values()}
    return json.dumps(schema, indent=2) + "\n"


def _values() -> Schema:
    pod = {
        "resources": _table(requests=_OBJECT, limits=_OBJECT),
        "extraEnv": _OBJECTS,
        "podAnnotations": _TEXT_MAP,
        "podLabels": _TEXT_MAP,
        "priorityClassName": _TEXT,
        "nodeSelector": _TEXT_MAP,
        "tolerations": _OBJECTS,
        "affinity": _OBJECT,
    }
    return _table(
        **{"global": _OBJECT},  # Helm adds it when this is a subchart.
        fullnameOverride=_TEXT,
        image=_table(
            repository=_NAME, tag=_TEXT, pullPolicy=_choice("Always", "IfNotPresent", "Never")
        ),
        imagePullSecrets={"type": "array", "items": _table(name=_NAME)},
        pool=_own_setting("pool"),
        settings=_setting(inspect.type_info(Settings)),
        plugins={**_TEXT_MAP, "propertyNames": _matching(r"^[A-Za-z][A-Za-z0-9_-]*\.py$")},
        kafka=_table(
            brokers=_matching(r"^([^\s,/]+:[0-9]+(,[^\s,/]+:[0-9]+)*)?$"),
            securityProtocol=_own_setting("kafka", "security_protocol"),
            caSecret=_TEXT,
            caKey=_NAME,
            clientSecret=_TEXT,
            clientCertKey=_NAME,
            clientKeyKey=_NAME,
            saslMechanism=_own_setting("kafka", "sasl_mechanism"),
            username=_TEXT,
            passwordSecret=_TEXT,
            passwordKey=_NAME,
        ),
        api=_table(
            tokenSecret=_TEXT,
            tokenKey=_NAME,
            allowAnonymous=_SWITCH,
            pageUrl=_own_setting("api", "page_url"),
        ),
        worker=_table(
            replicas={"type": "integer", "minimum": 0},
            listenHost=_NAME,
            port=_PORT,
            **pod,
            topologySpreadConstraints=_OBJECTS,
        ),
        podDisruptionBudget=_table(
            enabled=_SWITCH, maxUnavailable={"type": ["integer", "string"], "pattern": "^[0-9]+%$"}
        ),
        service=_table(
            type=_choice("ClusterIP", "NodePort", "LoadBalancer"), port=_PORT, annotations=_TEXT_MAP
        ),
        shipper=_table(
            enabled=_SWITCH,
            existingClaim=_TEXT,
            hostPath=_matching("^(/.*)?$"),
            paths={"type": "array", "items": _matching("^[^/]")},
            host=_TEXT,
            stateSize=_NAME,
            stateStorageClass=_TEXT,
            stateHostPath=_matching("^/"),
            **pod,
        ),
        relay=_table(topic=_TEXT, replicas={"type": "integer", "minimum": 0}, **pod),
        serviceMonitor=_table(
            enabled=_SWITCH, labels=_TEXT_MAP, interval=_matching("^([0-9]+(ms|s|m|h))+$")
        ),
        prometheusRule=_table(enabled=_SWITCH, labels=_TEXT_MAP, pluginAlerts=_TEXT),
        dashboards=_table(enabled=_SWITCH, label=_NAME, labelValue=_TEXT, annotations=_TEXT_MAP),
        podSecurityContext=_OBJECT,
        securityContext=_OBJECT,
    )


def _table(**properties: Schema) -> Schema:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _choice(*values: object) -> Schema:
    return {"enum": list(values)}


def _matching(pattern: str) -> Schema:
    return {"type": "string", "pattern": pattern}


def _own_setting(*path: str) -> Schema:
    kind: Any = inspect.type_info(Settings)
    for name in path:
        kind = next(field.type for field in kind.fields if field.name == name)
    return _setting(kind)


def _setting(kind: inspect.Type, prefix: str = "") -> Schema:
    match kind:
        case inspect.Metadata():
            return _setting(kind.type, prefix)
        case inspect.StructType():
            fields = [f for f in kind.fields if prefix + f.name not in _SET_BY_THE_CHART]
            table = _table(**{f.name: _setting(f.type, f"{prefix}{f.name}.") for f in fields})
            required = [field.name for field in fields if field.required]
            return table | ({"required": required} if required else {})
        case inspect.UnionType():  # TOML has no null.
            [only] = [member for member in kind.types if not isinstance(member, inspect.NoneType)]
            return _setting(only, prefix)
        case inspect.ListType():
            return {"type": "array", "items": _setting(kind.item_type, prefix)}
        case inspect.DictType():
            return {"type": "object", "additionalProperties": _setting(kind.value_type, prefix)}
        case inspect.LiteralType():
            return _choice(*kind.values)
        case inspect.IntType() | inspect.FloatType():
            number = "integer" if isinstance(kind, inspect.IntType) else "number"
            limits = {"minimum": kind.ge, "maximum": kind.le}
            return {"type": number} | {k: v for k, v in limits.items() if v is not None}
        case inspect.StrType():
            return _matching(kind.pattern) if kind.pattern else _TEXT
        case inspect.TimeDeltaType():
            return {"type": ["number", "string"], "pattern": r"^[0-9]+(\.[0-9]+)? ?[smhd]?$"}
        case inspect.DateTimeType():
            return _TEXT
        case inspect.BoolType():
            return _SWITCH
        case inspect.AnyType():
            return {}
    raise TypeError(f"no schema for {prefix.rstrip('.')}, which is {kind}")


if __name__ == "__main__":
    FILE.write_text(render())
