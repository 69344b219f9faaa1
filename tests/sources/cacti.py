"""A made-up feature with two kinds that share a name, have irregular plurals, and are served at several versions."""

from msgspec import field

from ullage import features
from ullage.model.kind import Kind
from ullage.model.record import Object
from ullage.model.wire import ObjectMeta, WireStruct, object_fields
from ullage.registry import Feature


class Cactus(Object, frozen=True):
    spines: int


class _Spec(WireStruct):
    spines: int = 0


class _WireCactus(WireStruct):
    metadata: ObjectMeta
    spec: _Spec = field(default_factory=_Spec)


def _decode_cactus(wire: _WireCactus) -> Cactus:
    return Cactus(*object_fields(wire.metadata, namespaced=True), wire.spec.spines)


def _cactus_kind(group, **options):
    return Kind(
        f"cacti.{group}",
        name="Cactus",
        group=group,
        versions=("v2", "v1"),
        plural="cacti",
        decode=_decode_cactus,
        if_missing="Spines are not counted",
        **options,
    )


DESERT_CACTUS = _cactus_kind("desert.example.com", applied_with_manifests=True)
HOUSE_CACTUS = _cactus_kind("house.example.com")


def register_cacti(monkeypatch):
    feature = Feature("Cacti", kinds=[DESERT_CACTUS, HOUSE_CACTUS])
    monkeypatch.setattr(features, "FEATURES", [*features.FEATURES, feature])


def cactus(kind, name, spines, version="v1"):
    return {
        "apiVersion": f"{kind.group}/{version}",
        "kind": "Cactus",
        "metadata": {"namespace": "a", "name": name},
        "spec": {"spines": spines},
    }


def spines(snapshot, kind):
    return {record.name: record.spines for record in snapshot.index(kind)}
