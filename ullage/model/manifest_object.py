"""The record of any object in a manifest, with as much as a quota on the number of objects needs."""

from collections.abc import Callable

from ullage.model.record import Object, Record


class ManifestObject(Record, frozen=True):
    """An object of any kind that applying a manifest would create or update."""

    group: str
    version: str
    kind: str
    namespace: str
    name: str
    """Empty if the name is generated, so that the object is always new."""
    record: Object | None = None
    """The whole record of a Service or a claim, which are charged for more than their number."""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def plural(self) -> str:
        """The name of the object's API resource, guessed from its kind by the rules of English."""
        singular = self.kind.lower()
        if singular == "endpoints":
            return singular
        if singular.endswith(("s", "x", "ch", "sh")):
            return f"{singular}es"
        if singular.endswith("y") and not singular.endswith(("ay", "ey", "oy")):
            return f"{singular.removesuffix('y')}ies"
        return f"{singular}s"


ObjectLookup = Callable[[ManifestObject], bool | None]
"""Says whether the cluster has an object of a kind that Ullage does not watch. None if that is not known."""


def no_object_lookup(manifest_object: ManifestObject) -> None:
    """The lookup for a snapshot whose source is not at hand."""
