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
    """A cluster-wide quota nests under `quota` what a namespaced one has at the top."""

    quota: _Limits | None = None
    selector: NamespaceSelector | None = None


class _Usage(WireStruct):
    hard: Quantities = {}
    used: Quantities = {}


class _Share(WireStruct):
    namespace: str
    status: _Usage = field(default_factory=_Usage)


class _Status(_Usage):
    total: _Usage | None = None
    namespaces: tuple[_Share, ...] = ()


class WireQuota(WireStruct):
    metadata: ManagedObjectMeta
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


def quota_decoder(kind: str, *, namespaced: bool = True) -> Callable[[WireQuota], Quota]:
    def quota(wire: WireQuota) -> Quota:
        return _quota(wire, str(kind), namespaced)

    return quota


def _quota(wire: WireQuota, kind: str, namespaced: bool) -> Quota:
    limits, usage = wire.spec.quota or wire.spec, wire.status.total or wire.status
    return Quota(
        *object_fields(wire.metadata, namespaced=namespaced),
        kind=kind,
        scopes=(
            *(Requirement(scope, "Exists") for scope in limits.scopes),
            *(Requirement(s.scope_name, s.operator, s.values) for s in limits.scope_selector.match_expressions),
        ),
        namespaces=wire.spec.selector,
        hard=parse_amounts(limits.hard),
        enforced=parse_amounts(usage.hard),
        used=parse_amounts(usage.used),
        shares={share.namespace: parse_amounts(share.status.used) for share in wire.status.namespaces},
        managers=deployment_tools(wire.metadata),
    )
