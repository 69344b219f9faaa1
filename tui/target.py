"""What the console is pointed at, before anything is read from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ullage.sources.access import Access
from ullage.sources.kube.kubeconfig import find_kubeconfig
from ullage.sources.kube.programs import Terminal
from ullage.sources.pace import DEFAULT_PACE, Pace
from ullage.sources.prometheus.settings import PrometheusSettings
from ullage.sources.source import Source


@dataclass(frozen=True)
class Target:
    name: str
    address: str
    open: Callable[[Terminal], Source]
    contexts: Callable[[], dict[str, str]] = dict
    """Those that can be switched to, each with its server."""
    switch: Callable[[str], "Target"] | None = None


def fixed(source: Source) -> Target:
    return Target(source.name, source.address, lambda _: source)


def live(access: Access, pace: Pace = DEFAULT_PACE) -> Target:
    first = access.resolve()

    def at(name: str) -> Target:
        # The Prometheus that the user named measures the cluster they started on, and no other.
        target = "none" if access.prometheus.target == "none" else None
        own = access if name == first.name else replace(access, prometheus=PrometheusSettings(target))
        own = replace(own, context=name) if first.files else own
        context = own.resolve()

        def open_cluster(terminal: Terminal) -> Source:
            from ullage.sources.cluster import Cluster  # Its HTTP libraries would delay the first frame.

            return Cluster(own, terminal, pace)

        label = f"{name} as {context.user.as_user}" if context.user.as_user else name
        return Target(label, context.cluster.address, open_cluster, contexts, lambda other: at(other or name))

    def contexts() -> dict[str, str]:
        return find_kubeconfig(access.kubeconfig).servers()

    return at(first.name)
