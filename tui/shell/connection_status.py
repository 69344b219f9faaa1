"""The header's two indicators: the state of the API server's data, and of the usage metrics."""

from datetime import datetime

from tui.shell.context import ViewContext
from tui.shell.sync_symbols import SYNC_STATE_SYMBOLS
from ullage.model.metrics import METRICS_INPUTS
from ullage.model.snapshot import Snapshot
from ullage.model.sync_status import SyncState, SyncStatus
from ullage.model.wording import format_age
from ullage.registry import first_kinds
from widgets.text import Line


def api_status(context: ViewContext) -> Line:
    """Return the indicator for the watched objects, such as `api ● live 2s`. The worst state of any kind decides."""
    # Imported here, so that the first frame does not wait for them.
    from ullage.recording.replay import Recording
    from ullage.sources.files import Files

    source = context.source
    now = source.now()
    last_heard = source.last_heard()
    statuses = [status for kind, status in context.snapshot.sync_statuses.items() if kind not in METRICS_INPUTS]
    states = {status.state for status in statuses}
    if isinstance(source, Recording) and source.is_between_distant_frames:
        return _indicator("api", SyncState.STALE, f"unseen {format_age(source.lag)}")
    if SyncState.STALE in states:
        stale_for = now - _stale_since(context.snapshot, statuses, now)
        return _indicator("api", SyncState.STALE, f"stale {format_age(stale_for)}")
    if isinstance(source, Files) and any(not status.covers("") for status in statuses):
        return _indicator("files", SyncState.STALE, f"partial, at {now:%Y-%m-%d %H:%M %Z}")
    if SyncState.FAILED in states:
        return _indicator("api", SyncState.FAILED, "partial" if SyncState.CURRENT in states else "failed")
    if context.is_loading:
        return _indicator("api", SyncState.LOADING, _loading_text(context))
    if last_heard is None:
        return _indicator("files", SyncState.CURRENT, f"at {now:%Y-%m-%d %H:%M %Z}")
    if SyncState.FORBIDDEN in states or any(status.namespace for status in statuses):
        return _indicator("api", SyncState.FORBIDDEN, f"limited {format_age(now - last_heard)}")
    if isinstance(source, Recording):
        return _indicator("api", SyncState.CURRENT, "ok")
    return _indicator("api", SyncState.CURRENT, f"live {format_age(now - last_heard):>3}")


def metrics_status(context: ViewContext) -> Line:
    """Return the indicator for Prometheus or metrics-server, with the age of the last reading."""
    metrics = context.snapshot.metrics
    statuses = {kind: context.snapshot.sync_status(kind) for kind in METRICS_INPUTS}
    if metrics:
        status = statuses[metrics.source]
        age = format_age(context.source.now() - metrics.taken)
        if status.state is SyncState.STALE:
            return _indicator(metrics.source, SyncState.STALE, f"stale {age}")
        if status.problem:
            return _indicator(metrics.source, SyncState.STALE, f"partial {age}")
        return _indicator(metrics.source, SyncState.CURRENT, f"{age:>3}")
    for kind, status in statuses.items():
        if status.state in (SyncState.FAILED, SyncState.FORBIDDEN):
            return _indicator(kind, status.state, status.state)
    if any(status.state is SyncState.LOADING for status in statuses.values()):
        return _indicator("usage", SyncState.LOADING, "loading")
    return _indicator("usage", SyncState.ABSENT, "unknown")


def _stale_since(snapshot: Snapshot, statuses: list[SyncStatus], now: datetime) -> datetime:
    """Return when the main kinds went stale, or else any kind. A quiet kind would overstate the age of the screen."""
    main = [status for status in map(snapshot.sync_status, first_kinds()) if status.state is SyncState.STALE]
    stale = main or [status for status in statuses if status.state is SyncState.STALE]
    return min((status.since for status in stale if status.since), default=now)


def _loading_text(context: ViewContext) -> str:
    expected_pods = context.pods_status.expected
    if not expected_pods:
        return "loading"
    return f"loading {min(99, 100 * len(context.snapshot.pods) // expected_pods)}%"


def _indicator(name: str, state: SyncState, text: str) -> Line:
    symbol, tone = SYNC_STATE_SYMBOLS[state]
    return [(f"{name} ", "dim"), (symbol, tone), (f" {text}", "" if state is SyncState.CURRENT else tone)]
