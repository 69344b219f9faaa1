"""Builders for Katalyst's objects, CSV files of samples, and lines of the agent's log."""

from datetime import timedelta

from tests.manifests import NOW, manifest

WINDOW = "headroom-reporter-sliding-window"
PERIOD = "headroom-reporter-sync-period"
CONFIG = "config.katalyst.kubewharf.io/v1alpha1"


def agent(*words, version="v0.5.47", key="a/katalyst-agent", **spec):
    """Return a DaemonSet whose second container is the agent, with these arguments."""
    labels = {"app": "katalyst-agent"}
    container = {"name": "katalyst-agent", "image": f"agent:{version}", "command": ["katalyst-agent"], "args": words}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "first", "image": "x"}, container]}}
    spec = {"selector": {"matchLabels": labels}, "template": template, **spec}
    return manifest("DaemonSet", key, labels, apiVersion="apps/v1", spec=spec)


def qos(name, spec=None, **fields):
    """Return an AdminQoSConfiguration with these fields in its reclaimedResourceConfig."""
    spec = {"config": {"reclaimedResourceConfig": fields}, **(spec or {})}
    return manifest("AdminQoSConfiguration", f"a/{name}", apiVersion=CONFIG, spec=spec)


def target(*keys, priority=0):
    """Return the KatalystCustomConfig that turns AdminQoSConfigurations on and lets them select by these labels."""
    spec = {"targetType": {"resource": "adminqosconfigurations"}}
    spec["nodeLabelSelectorAllowedKeyList"] = [{"priority": priority, "keyList": keys}]
    return manifest("KatalystCustomConfig", "a/qos", apiVersion=CONFIG, spec=spec)


def table(step=30, **columns):
    """Return a CSV file's text, with a row every `step` seconds. None becomes an empty cell."""
    lines = [",".join(["time", *columns])]
    for index, row in enumerate(zip(*columns.values(), strict=True)):
        time = NOW + timedelta(seconds=step * index)
        cells = ("" if value is None else str(value) for value in row)
        lines.append(",".join([time.isoformat(), *cells]))
    return "\n".join(lines) + "\n"


def log_line(seconds, raw, report, resource="cpu", stamped=True):
    """Return the line that the agent logs at a tick. If `raw` is None, the agent's window is not full yet."""
    time = NOW + timedelta(seconds=seconds)
    head = f"I{time:%m%d %H:%M:%S.%f}       1 generic.go:241] "
    if stamped:
        head = f"{time:%Y-%m-%dT%H:%M:%S.%f}123Z {head}"
    if raw is None:
        return f"{head}skip update reclaimed resource {resource} without enough valid sample: true\n"
    return (
        f"{head}headroom manager for {resource} with originResultFromAdvisor: {raw}, reportResult: {report}, "
        "reservedResourceForReport: 0\n"
    )
