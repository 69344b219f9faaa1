"""The options that every command shares, and the source that they describe.

What they describe is imported on use: the first frame should not wait for it, nor a command on files for HTTP.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from tui.settings import read_settings
from ullage.errors import UllageError
from ullage.model.assumptions import ThrottlerOverrides
from ullage.model.clock import parse_time
from ullage.sources.kube.login_programs import TerminalLender

if TYPE_CHECKING:
    from ullage.sources.access import Access
    from ullage.sources.prometheus.settings import PrometheusSettings
    from ullage.sources.source import Source

_CLUSTER = Parameter(group=Group("Cluster", sort_key=1))
_INSTEAD = Parameter(group=Group("In place of a cluster", sort_key=2))
_PROMETHEUS = Parameter(group=Group("Prometheus", sort_key=3))
_EVALUATION = Parameter(group=Group("Evaluation", sort_key=4))
_HEADER = re.compile(r"\s*([\w-]+)\s*[:=]\s*(.*?)\s*", re.ASCII)
_WEIGHT = re.compile(r"\s*([\w./-]+)(?:\s*=\s*(100|[1-9][0-9]?))?\s*", re.ASCII)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True, repr=False)
class CommonOptions:
    """
    Parameters
    ----------
    kubeconfig
        A kubeconfig file, in place of KUBECONFIG or ~/.kube/config.
    context
        The context to use.
    namespace
        Show only this namespace. Node sums still count every pod.
    as_user
        A user to impersonate.
    as_group
        A group to impersonate. Repeatable.
    paths
        A recording; or a file or folder of objects, or - for standard input. Repeatable.
    demo
        The built-in, simulated cluster.
    at
        The clock for --from or --demo, in RFC 3339. In a recording, 03:10:30 will do.
    all_namespaces
        Accepted for kubectl's sake: it is what happens without -n.
    allow_writes
        Let `reporter apply` and `undo` patch Katalyst's agent. Nothing else ever writes.
    throttler
        kube-throttler's name, where it can't be found.
    throttler_scheduler
        Its targetSchedulerName, likewise.
    scheduler
        Another scheduler that runs the default profile. Repeatable.
    most_allocated
        The scheduler packs nodes, with these weights: cpu=1,memory=1.
    aaq_sockets
        A folder with the Unix sockets of AAQ sidecar calculators.
    prometheus
        A URL, service/NAMESPACE/NAME:PORT or none. Without it, the usual services are tried.
    prometheus_matcher
        Label matchers for every query, such as cluster="prod".
    prometheus_token_file
        A file with a bearer token. Or set ULLAGE_PROMETHEUS_TOKEN.
    prometheus_user
        The user for basic auth. Set the password in ULLAGE_PROMETHEUS_PASSWORD.
    prometheus_header
        A header to send, as 'Name: value'. Repeatable.
    prometheus_ca
        A file of certificates to trust.
    prometheus_timeout
        Seconds that a query may take; 15 without it.
    """

    kubeconfig: Annotated[str | None, _CLUSTER] = None
    context: Annotated[str | None, _CLUSTER] = None
    namespace: Annotated[str | None, _CLUSTER, Parameter(alias="-n")] = None
    as_user: Annotated[str | None, _CLUSTER, Parameter(name="--as")] = None
    as_group: Annotated[tuple[str, ...], _CLUSTER] = ()
    paths: Annotated[tuple[str, ...], _INSTEAD, Parameter(name="--from", allow_leading_hyphen=True)] = ()
    demo: Annotated[bool, _INSTEAD] = False
    at: Annotated[str | None, _INSTEAD] = None
    all_namespaces: Annotated[bool, _CLUSTER, Parameter(alias="-A")] = False
    allow_writes: Annotated[bool, _CLUSTER] = False
    throttler: Annotated[str | None, _EVALUATION] = None
    throttler_scheduler: Annotated[str | None, _EVALUATION] = None
    scheduler: Annotated[tuple[str, ...], _EVALUATION] = ()
    most_allocated: Annotated[str | None, _EVALUATION] = None
    aaq_sockets: Annotated[str | None, _EVALUATION] = None
    prometheus: Annotated[str | None, _PROMETHEUS, Parameter(env_var="ULLAGE_PROMETHEUS")] = None
    prometheus_matcher: Annotated[str, _PROMETHEUS] = ""
    prometheus_token_file: Annotated[str, _PROMETHEUS] = ""
    prometheus_user: Annotated[str, _PROMETHEUS] = ""
    prometheus_header: Annotated[tuple[str, ...], _PROMETHEUS] = ()
    prometheus_ca: Annotated[str, _PROMETHEUS] = ""
    prometheus_timeout: Annotated[float | None, _PROMETHEUS] = None

    @property
    def is_live(self) -> bool:
        return not (self.demo or self.paths)

    def access(self) -> "Access":
        from ullage.sources.access import Access

        if self.at:
            raise UllageError("--at sets the clock for --from or --demo; a live cluster has its own")
        access = Access(
            self.kubeconfig, self.context, self.namespace, self.as_user, self.as_group, allow_writes=self.allow_writes
        )
        settings = read_settings()
        saved = (
            settings.for_context(access.resolve().name).prometheus.settings()
            if settings.contexts
            else access.prometheus
        )
        return replace(access, prometheus=self._prometheus(saved))

    def apply_assumptions(self, source: "Source", documents: Mapping[str, bytes] | None = None) -> "Source":
        """Tell it what evaluation should assume. `documents` are pods that don't exist yet, by key."""
        from tui.cli import calculators
        from ullage.model.assumptions import Assumptions

        def whole_pods(namespace: str) -> Mapping[str, bytes]:
            proposed = {key.removeprefix(f"{namespace}/"): pod for key, pod in (documents or {}).items()}
            return {**source.pod_documents(namespace), **proposed}

        sidecars = calculators.sidecar_calculators(self.aaq_sockets, whole_pods) if self.aaq_sockets else []
        known = source.assumptions  # A recording has those that it was made under.
        given = ThrottlerOverrides(
            self.throttler or known.throttler.name, self.throttler_scheduler or known.throttler.scheduler
        )
        installed = [*sidecars, *calculators.installed_calculators()]
        packing, schedulers = self._packing() or known.packing, self.scheduler or known.schedulers
        source.assumptions = Assumptions(given, installed, len(sidecars), packing, schedulers)
        return source

    def open(self, terminal: TerminalLender | None = None) -> "Source":
        if self.is_live:
            from ullage.sources.cluster import Cluster

            return Cluster(self.access(), terminal)
        if self.demo and self.paths:
            raise UllageError("--demo and --from each stand in for the cluster; give one")
        if self.demo:
            from ullage.demo.cluster import Demo

            return Demo(self._clock())
        from ullage.files.documents import expand_home
        from ullage.recording.reader import is_recording
        from ullage.recording.replay import TIME_OF_DAY, Recording
        from ullage.sources.access import Access
        from ullage.sources.files import Files

        if len(self.paths) == 1 and is_recording(path := expand_home(self.paths[0])):
            return Recording(path, self.at if TIME_OF_DAY.fullmatch(self.at or "") else self._clock())
        files = Files(self.paths, self._clock())
        files.kubectl = Access(self.kubeconfig, as_user=self.as_user, as_groups=self.as_group).kubectl(
            self.context or ""
        )
        return files

    def _clock(self) -> datetime | None:
        try:
            return parse_time(self.at.strip().upper().replace(" ", "T")).astimezone(UTC) if self.at else None
        except (ValueError, OverflowError) as error:
            raise UllageError(f"--at: {error}") from None

    def _packing(self) -> dict[str, int] | None:
        if self.most_allocated is None:
            return None
        weights = [_WEIGHT.fullmatch(part) for part in self.most_allocated.split(",")]
        if not all(weights):
            raise UllageError("--most-allocated takes resources with weights from 1 to 100, such as cpu=1,memory=1")
        return {weight[1]: int(weight[2] or 1) for weight in weights if weight}

    def _prometheus(self, saved: "PrometheusSettings") -> "PrometheusSettings":
        from ullage.sources.prometheus.settings import PrometheusSettings

        headers = [_HEADER.fullmatch(header) for header in self.prometheus_header]
        if not all(headers):
            raise UllageError("--prometheus-header takes 'Name: value'")
        if self.prometheus and saved.target and saved.target.rstrip("/") != self.prometheus.rstrip("/"):
            saved = PrometheusSettings()  # Its credentials are for another server.
        token, password = (os.environ.get(f"ULLAGE_PROMETHEUS_{name}", "") for name in ("TOKEN", "PASSWORD"))
        return PrometheusSettings(
            target=self.prometheus or saved.target,
            matcher=self.prometheus_matcher or saved.matcher,
            token=token,
            token_file=self.prometheus_token_file or ("" if token or self.prometheus_user else saved.token_file),
            login=(self.prometheus_user, password) if self.prometheus_user else None,
            headers={**saved.headers, **{header[1]: header[2] for header in headers if header}},
            ca_file=self.prometheus_ca or saved.ca_file,
            timeout=saved.timeout if self.prometheus_timeout is None else self.prometheus_timeout,
        )


def parse_duration_option(option: str, text: str) -> timedelta:
    from ullage.model.duration import parse_timedelta

    try:
        return parse_timedelta(text)
    except ValueError as error:
        raise UllageError(f"{option}: {error}") from None
