"""Decodes ResourceQuotas and the three kinds of AAQ quota. One set of classes mirrors the JSON of all four."""

from collections.abc import Callable

from msgspec import field

from ullage.model.quota import NamespaceSelector, Quota
from ullage.model.selector import Requirement
from ullage.model.wire import Quantities, WireStruct, object_fields, parse_amounts
from ullage.sources.decode.deployment_tools import ManagedObjectMeta, deployment_tools


class _Scope(WireStruct):
    scope_name: str
    operator: str
    values: tuple[str, ...] = ()


class _ScopeSelector(WireStruct):
    match_expressions: tuple[_Scope, ...] = ()


class _Limits(WireStruct):
    hard: Quantities = {}
    scopes: tuple[str, ...] = ()
    scope_selector: _ScopeSelector = field(default_factory=_ScopeSelector)


class _Spec(_Limits):
    """A cluster-wide quota has its limits under `quota`. A namespaced one has them directly in the spec."""

    quota: _Limits | None = None
    selector: NamespaceSelector | None = None


class _Usage(WireStruct):
    hard: Quantities = {}
    used: Quantities = {}


class _NamespaceUsage(WireStruct):
    namespace: str
    status: _Usage = field(default_factory=_Usage)


class _Status(_Usage):
    """A cluster-wide quota has its usage under `total`. A namespaced one has it directly in the status."""

    total: _Usage | None = None
    namespaces: tuple[_NamespaceUsage, ...] = ()


class WireQuota(WireStruct):
    """A quota of any kind, as the API server sends it."""

    metadata: ManagedObjectMeta
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def quota_decoder(kind: str, *, namespaced: bool = True) -> Callable[[WireQuota], Quota]:
    """Return the decoder for one kind of quota."""

    def decode(wire: WireQuota) -> Quota:
        return _decode_quota(wire, str(kind), namespaced)

    return decode


def _decode_quota(wire: WireQuota, kind: str, namespaced: bool) -> Quota:
    limits = wire.spec.quota or wire.spec
    usage = wire.status.total or wire.status
    scopes = [Requirement(name, "Exists") for name in limits.scopes]
    for scope in limits.scope_selector.match_expressions:
        scopes.append(Requirement(scope.scope_name, scope.operator, scope.values))
    return Quota(
        *object_fields(wire.metadata, namespaced=namespaced),
        kind=kind,
        scopes=tuple(scopes),
        namespaces=wire.spec.selector,
        hard=parse_amounts(limits.hard),
        enforced=parse_amounts(usage.hard),
        used=parse_amounts(usage.used),
        shares={share.namespace: parse_amounts(share.status.used) for share in wire.status.namespaces},
        managers=deployment_tools(wire.metadata),
    )
