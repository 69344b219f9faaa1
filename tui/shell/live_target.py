"""The console's target for a live cluster, from which the user can switch to the kubeconfig's other contexts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from tui.settings import DEFAULT_SETTINGS, UserSettings
from tui.shell.target import ConsoleTarget
from ullage.sources.access import Access
from ullage.sources.intervals import DEFAULT_INTERVALS, Intervals
from ullage.sources.kube.kubeconfig import find_kubeconfig
from ullage.sources.kube.login_programs import TerminalLender
from ullage.sources.prometheus.settings import PrometheusSettings

if TYPE_CHECKING:
    from ullage.sources.source import Source

_PROMETHEUS_OFF = "none"


def live_target(
    access: Access,
    prepare_source: Callable[[Source], Source] = lambda source: source,
    intervals: Intervals = DEFAULT_INTERVALS,
    settings: UserSettings = DEFAULT_SETTINGS,
) -> ConsoleTarget:
    """Return the target for the context that `access` selects. `prepare_source` is applied to each cluster opened."""
    initial = access.resolve()

    def list_contexts() -> dict[str, str]:
        return find_kubeconfig(access.kubeconfig).servers()

    def prometheus_for(context_name: str) -> PrometheusSettings:
        """A Prometheus given by flag measures only the first cluster. But turning it off by flag applies to all."""
        if context_name == initial.name:
            return access.prometheus
        is_off_in_settings = settings.for_context(initial.name).prometheus.url == _PROMETHEUS_OFF
        if access.prometheus.target == _PROMETHEUS_OFF and not is_off_in_settings:
            return PrometheusSettings(_PROMETHEUS_OFF)
        return settings.for_context(context_name).prometheus.to_library_settings()

    def target_for(context_name: str, namespace: str | None) -> ConsoleTarget:
        context_access = replace(
            access,
            context=context_name if initial.files else None,  # Inside a pod there is no kubeconfig to name it in.
            namespace=namespace,
            prometheus=prometheus_for(context_name),
        )
        context = context_access.resolve()

        def open_cluster(lend_terminal: TerminalLender) -> Source:
            from ullage.sources.cluster import Cluster  # Imported here, so that the HTTP libraries load on a thread.

            return prepare_source(Cluster(context_access, lend_terminal, intervals))

        def switch(new_context_name: str, new_namespace: str | None) -> ConsoleTarget:
            return target_for(new_context_name or context_name, new_namespace)

        label = f"{context_name} as {context.user.as_user}" if context.user.as_user else context_name
        return ConsoleTarget(label, context.cluster.address, open_cluster, list_contexts, switch, context=context_name)

    return target_for(initial.name, access.namespace)
