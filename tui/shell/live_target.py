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


def live_target(
    access: Access,
    prepare: Callable[["Source"], "Source"] = lambda source: source,
    pace: Intervals = DEFAULT_INTERVALS,
    settings: UserSettings = DEFAULT_SETTINGS,
) -> ConsoleTarget:
    first = access.resolve()

    def contexts() -> dict[str, str]:
        return find_kubeconfig(access.kubeconfig).servers()

    def at(name: str, namespace: str | None) -> ConsoleTarget:
        own = replace(access, context=name if first.files else None, namespace=namespace)
        if name != first.name:
            # The Prometheus that the user named measures the cluster they started on, and no other.
            off = access.prometheus.target == "none" != settings.for_context(first.name).prometheus.url
            saved = settings.for_context(name).prometheus.settings()
            own = replace(own, prometheus=PrometheusSettings("none") if off else saved)
        context = own.resolve()

        def open_cluster(terminal: TerminalLender) -> "Source":
            from ullage.sources.cluster import Cluster  # Here, so that its HTTP libraries load in the background.

            return prepare(Cluster(own, terminal, pace))

        label = f"{name} as {context.user.as_user}" if context.user.as_user else name
        return ConsoleTarget(
            label,
            context.cluster.address,
            open_cluster,
            contexts,
            lambda to, within: at(to or name, within),
            context=name,
        )

    return at(first.name, access.namespace)
