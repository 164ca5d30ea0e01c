"""The layout of all that is stored or sent, as text that changes whenever the layout does."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, get_origin

from msgspec import NODEFAULT, inspect

from poolwatch.engine.detectors.installed import BIT
from poolwatch.engine.stage import HANDLERS
from poolwatch.logs.recognise import PARSERS
from poolwatch.logs.stamps import Clock, TimeFormat
from poolwatch.model import wire
from poolwatch.state.jobs.listing import JobListing
from poolwatch.state.machines.listing import MachineListing
from poolwatch.storage.checkpoint import Checkpoint
from poolwatch.storage.journal import ChangelogRow
from poolwatch.storage.positions import Position


def roots() -> dict[str, Any]:
    clock = Clock(TimeFormat(), UTC, datetime.now(UTC))
    parsers = {kind: parser("", "", "", clock) for kind, parser in PARSERS.items()}
    return {
        "changelog row": ChangelogRow,
        "checkpoint": Checkpoint,
        **{f"subject of {name}": kind.state_type for name, kind in HANDLERS.items()},
        **{
            f"subject {prefix} of {name}": other
            for name, kind in HANDLERS.items()
            for prefix, other in kind.other_types.items()
        },
        "listing of a job": JobListing,
        "listing of a machine": MachineListing,
        "position": Position,
        "parser counts": type(parsers["events"].counts),
        **{f"memory of {kind}": type(parser.memory) for kind, parser in parsers.items()},
        **{f"line {kind.__struct_config__.tag}": kind for kind in wire.ALL_TYPES},
    }


def layout() -> str:
    """Each type is spelt out where it is first used, and a class's name is no part of it."""
    lines = [f"bits of changes: {' '.join(kind.__name__ for kind in BIT)}"]
    seen: dict[Any, str] = {}
    for name, kind in roots().items():
        lines += _describe(name, inspect.type_info(kind), seen)
    return "\n".join(lines) + "\n"


def classes_in(kind: Any) -> set[type]:
    """Every stored class that a value of this type can hold."""
    seen: dict[Any, str] = {}
    list(_describe("", inspect.type_info(kind), seen))
    return {get_origin(cls) or cls for cls in seen}


def _describe(path: str, kind: inspect.Type, seen: dict[Any, str]) -> Iterator[str]:
    inner: list[tuple[str, inspect.StructType]] = []
    yield f"{path}: {_name(kind, path, seen, inner)}"
    for place, struct in inner:
        for field in struct.fields:
            optional = "" if field.required else f" = {_default(field)}"
            first, *rest = _describe(f"{place}.{field.encode_name}", field.type, seen)
            yield from (first + optional, *rest)


def _default(field: inspect.Field) -> str:
    return (
        "new"
        if field.default is NODEFAULT or hasattr(field.default, "__struct_fields__")
        else repr(field.default)
    )


def _name(
    kind: inspect.Type, path: str, seen: dict[Any, str], inner: list[tuple[str, inspect.StructType]]
) -> str:
    def names(*kinds: inspect.Type) -> str:
        return ", ".join(_name(each, path, seen, inner) for each in kinds)

    match kind:
        case inspect.StructType() if kind.cls in seen:
            return f"as {seen[kind.cls]}"
        case inspect.StructType():
            tagged = f"{path}<{kind.tag}>" if kind.tag and kind.array_like else path
            seen[kind.cls] = tagged
            inner.append((tagged, kind))
            return ("array" if kind.array_like else "object") + f" {kind.tag}" * bool(kind.tag)
        case inspect.Metadata(extra={"encodes": encoded}):
            return names(inspect.type_info(encoded))
        case inspect.Metadata():
            return names(kind.type)
        case inspect.UnionType():
            return f"one of ({names(*kind.types)})"
        case inspect.DictType():
            return f"map ({names(kind.key_type, kind.value_type)})"
        case inspect.TupleType():
            return f"({names(*kind.item_types)})"
        case inspect.CollectionType():
            return f"list ({names(kind.item_type)})"
        case inspect.LiteralType():
            return "|".join(sorted(map(str, kind.values)))
    return type(kind).__name__.removesuffix("Type").lower()


if __name__ == "__main__":
    print(layout(), end="")
