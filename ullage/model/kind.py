"""The declaration of a kind of Kubernetes object that Ullage watches."""

import inspect
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar
from urllib.parse import quote

import msgspec

from ullage.model.record import Object
from ullage.model.wire import decode

T_co = TypeVar("T_co", bound=Object, covariant=True)


class Kind(str, Generic[T_co]):
    """A kind of object: where the API server has it, and how it becomes a record.

    A Kind is also a string: the key of its records in a snapshot and in a recording. The key of a new kind is
    `plural.group`, which is unique. The kinds of the first release use their name, such as `Pod`.
    """

    name: str
    """As in an object's `kind` field."""
    group: str
    versions: tuple[str, ...]
    """The API versions that the decoder understands, the preferred one first."""
    plural: str
    namespaced: bool
    field_selector: str
    load_first: bool
    """The console's first picture needs it. The other kinds load afterwards."""
    if_missing: str
    """What the user loses when these objects can't be read. The doctor prints it."""
    to_record: Callable[[Any], T_co]
    wire: type
    """The object's shape in the API's JSON."""

    def __new__(
        cls,
        key: str,
        *,
        group: str,
        versions: tuple[str, ...],
        plural: str,
        decode: Callable[[Any], T_co],
        if_missing: str,
        name: str = "",
        namespaced: bool = True,
        field_selector: str = "",
        load_first: bool = False,
    ) -> Self:
        """`decode` makes the record. The type of its parameter says which fields are read from the JSON."""
        kind = super().__new__(cls, key)
        kind.name = name or key
        kind.group = group
        kind.versions = versions
        kind.plural = plural
        kind.namespaced = namespaced
        kind.field_selector = field_selector
        kind.load_first = load_first
        kind.if_missing = if_missing
        kind.to_record = decode
        kind.wire = next(iter(inspect.get_annotations(decode).values()))
        return kind

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        # A snapshot that is sent to a worker process needs only the key.
        return str, (str(self),)

    @property
    def record(self) -> Any:
        """The type of its records."""
        return inspect.get_annotations(self.to_record)["return"]

    @property
    def api_version(self) -> str:
        """The preferred version, as in an object's `apiVersion` field."""
        return f"{self.group}/{self.versions[0]}" if self.group else self.versions[0]

    @property
    def resource(self) -> str:
        """The name that kubectl and RBAC messages use, such as `deployments.apps`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def api_path(self) -> str:
        return f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"

    @property
    def query(self) -> dict[str, str]:
        """The query parameters of every list and watch."""
        return {"fieldSelector": self.field_selector} if self.field_selector else {}

    def path(self, namespace: str = "", name: str = "") -> str:
        """Return the URL path of one object, of a namespace's objects, or of all."""
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"{self.api_path}{scope}/{self.plural}" + (f"/{quote(name, safe='')}" if name else "")

    def decode(self, document: bytes | msgspec.Raw) -> T_co:
        """Return the record of an object's JSON. Raise ValueError, naming the field, if it can't be read."""
        return self.to_record(decode(document, self.wire))
