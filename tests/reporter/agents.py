"""Builders for Katalyst's objects and records."""

from datetime import timedelta

from tests.manifests import NOW, manifest

WINDOW = "headroom-reporter-sliding-window"
PERIOD = "headroom-reporter-sync-period"
CONFIG = "config.katalyst.kubewharf.io/v1alpha1"


def agent(*words, version="v0.5.47", key="a/katalyst-agent", **spec):
    labels = {"app": "katalyst-agent"}
    container = {"name": "katalyst-agent", "image": f"agent:{version}", "command": ["katalyst-agent"], "args": words}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "first", "image": "x"}, container]}}
    spec = {"selector": {"matchLabels": labels}, "template": template, **spec}
    return manifest("DaemonSet", key, labels, apiVersion="apps/v1", spec=spec)


def qos(name, spec=None, **fields):
    spec = {"config": {"reclaimedResourceConfig": fields}, **(spec or {})}
    return manifest("AdminQoSConfiguration", f"a/{name}", apiVersion=CONFIG, spec=spec)


def target(*keys, priority=0):
    spec = {"targetType": {"resource": "adminqosconfigurations"}}
    spec["nodeLabelSelectorAllowedKeyList"] = [{"priority": priority, "keyList": keys}]
    return manifest("KatalystCustomConfig", "a/qos", apiVersion=CONFIG, spec=spec)


def table(step=30, **columns):
    rows = zip(*columns.values(), strict=True)
    lines = (
        ",".join([(NOW + timedelta(seconds=step * at)).isoformat(), *("" if v is None else str(v) for v in row)])
        for at, row in enumerate(rows)
    )
    return "\n".join([",".join(["time", *columns]), *lines]) + "\n"


def log_line(seconds, raw, report, resource="cpu", stamped=True):
    time = NOW + timedelta(seconds=seconds)
    head = f"{time:%Y-%m-%dT%H:%M:%S.%f}123Z " * stamped + f"I{time:%m%d %H:%M:%S.%f}       1 generic.go:241] "
    if raw is None:
        return f"{head}skip update reclaimed resource {resource} without enough valid sample: true\n"
    return (
        f"{head}headroom manager for {resource} with originResultFromAdvisor: {raw}, reportResult: {report}, "
        "reservedResourceForReport: 0\n"
    )
