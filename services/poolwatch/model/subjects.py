"""What a finding or a story is about."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct


class _Kind(NamedTuple):
    title: str
    """How its name is shown."""
    per_schedd: bool = False
    """Whether each schedd has names of its own."""


KINDS = {
    "job": _Kind("{}", per_schedd=True),
    "machine": _Kind("{}"),
    "cluster": _Kind("cluster {}", per_schedd=True),
    "owner": _Kind("owner {}"),
    "group": _Kind("group {}"),
    "pool": _Kind("{}"),
}
"""By the key that names one. A subject is of the first kind whose key it has."""


class Subject(Struct, frozen=True):
    kind: str
    name: str
    schedd: str = ""
    details: tuple[str, ...] = ()
    """What tells several findings on it apart, such as a daemon or a hold reason."""

    @classmethod
    def of(cls, keys: Mapping[str, str]) -> "Subject":
        """From the form in which findings store it, and JSON gives it."""
        kind = next((kind for kind in KINDS if kind in keys), "pool")
        scope = "schedd" if KINDS[kind].per_schedd else ""
        details = [value for key, value in keys.items() if key not in (kind, scope, "pool")]
        return cls(kind, keys.get(kind, ""), keys.get(scope, ""), tuple(details))

    @property
    def short(self) -> str:
        """Without its schedd."""
        return self._shown(self.name)

    def __str__(self) -> str:
        return self._shown(f"{self.name}@{self.schedd}" if self.schedd else self.name)

    def _shown(self, name: str) -> str:
        title = KINDS[self.kind].title.format(name)
        return f"{title} ({', '.join(self.details)})" if self.details else title
