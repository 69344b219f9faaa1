"""The rows of the form."""

import os
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import get_args

from tui.form import Field, number, switch
from ullage.model.wording import nearest
from ullage.simon.config import EVICTION_POLICIES, AppSource, DeviceChoice, Dimensions, Norm
from ullage.simon.policy import OWN_SCORES, PUBLISHED_POLICIES, STOCK_WEIGHTS
from ullage.sources.documents import at_home

SAMPLE, CLUSTER, CONFIG, TRACE = "built-in sample", "this cluster", "config file", "trace"
_FOLDERS_SEARCHED = 200


def _files(*suffixes: str) -> list[str]:
    """Near the working directory."""
    found = []
    for folder, folders, names in islice(os.walk("."), _FOLDERS_SEARCHED):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and folder.count("/") < 3)
        found += [str(Path(folder, name)) for name in sorted(names) if name.lower().endswith(suffixes)]
    return found


def _path(text: str, *, needed: bool = False) -> str:
    path = str(at_home(text)) if text else ""
    if (text or needed) and not os.path.exists(path):  # noqa: PTH110  # It never raises.
        raise ValueError("there is no such file" if text else "press enter to pick one")
    return path


def _weights(text: str) -> dict[str, int]:
    known, weights = [*OWN_SCORES, *STOCK_WEIGHTS], {}
    for name, _, weight in (part.strip().partition("=") for part in text.split(",") if part.strip()):
        if name.strip() not in known:
            raise ValueError(f"no such plugin{nearest(name, known)}")
        weights[name.strip()] = int(number(int, 1, 1_000_000)(weight or "1"))
    return weights


def _apps(text: str) -> tuple[AppSource, ...]:
    apps = []
    for entry in filter(None, map(str.strip, text.split(","))):
        name, _, place = entry.rpartition("=")
        path = _path(place.removeprefix("chart:"), needed=True)
        apps.append(AppSource(name or Path(path).stem, path, place.startswith("chart:")))
    return tuple(apps)


_needed: Callable[[str], str] = partial(_path, needed=True)
_yaml, _csv, _ratio = partial(_files, ".yaml", ".yml", ".json"), partial(_files, ".csv"), number(float, 0, 100)

SOURCE = Field("Source", "the nodes and pods", choices=(SAMPLE, CLUSTER, CONFIG, TRACE))
CONFIG_FILE = Field("Config", "fills in the settings below", _needed, suggestions=_yaml)
NODES_FILE = Field("Nodes CSV", "sn, cpu_milli, memory_mib, gpu…", _needed, suggestions=_csv)
PODS_FILE = Field("Pods CSV", "name, cpu_milli, memory_mib…", _needed, suggestions=_csv)
REPACK = switch("Repack", "place the bound pods again too")
POLICY = Field("Policy", "one of the paper's six", choices=tuple(PUBLISHED_POLICIES))
POLICY_FILE = Field("Scheduler config", "or a file; either fills in below", _path, suggestions=_yaml)
SCORES = Field("Scores", "plugins, as NAME=WEIGHT,…", _weights)
DEVICE = Field("Device", "gpuSelMethod", choices=get_args(DeviceChoice))
DIMENSIONS = Field("Node dimensions", "DotProductScore's dimExtMethod", choices=get_args(Dimensions))
NORM = Field("Node norm", "its normMethod", choices=get_args(Norm))
DEVICE_DIMENSIONS = Field("Device dimensions", "the same, to choose a device", choices=get_args(Dimensions))
DEVICE_NORM = Field("Device norm", "likewise", choices=get_args(Norm))
LOAD = Field("Load", "times all GPUs; 0 is as given", _ratio)
SEED = Field("Seed", "for every random choice", number(int, -(2**63), 2**63 - 1))
SHUFFLE = switch("Shuffle", "or else by time and name")
INFLATION = Field("Inflation", "above 1, probes with clones", _ratio)
EVICTION = Field("Deschedule", "evicts pods and places them again", choices=("", *EVICTION_POLICIES))
EVICTED = Field("Deschedule ratio", "the most of the pods to evict", number(float, 0, 1))
CPU_PODS = switch("Typical CPU pods", "count pods without GPUs")
POPULARITY = Field("Typical share", "percent of pods that are typical", number(int, 0, 100))
STEP = Field("Typical step", "shapes taken at a time", number(int, 0, 1_000_000))
GPU_WEIGHT = Field("Typical GPU weight", "more weight for each whole GPU", number(float, 0, 1_000_000))
NEW_WORKLOAD = Field("New workload", "manifests for later typical pods", _path)
APPS = Field("Apps", "NAME=PATH or NAME=chart:PATH,…", _apps)
NEW_NODE = Field("New node", "added until everything fits", _path)
MAX_CPU = Field("MaxCPU", "percent that may be requested", number(int, 0, 100))
MAX_MEMORY = Field("MaxMemory", "likewise", number(int, 0, 100))
YAML_EXPORT = Field("Export pods to", "a folder, for YAML")
CSV_EXPORT = Field("Export tables to", "a folder, for CSV")

OF_SOURCE = {SAMPLE: (), CLUSTER: (REPACK,), CONFIG: (CONFIG_FILE, REPACK), TRACE: (NODES_FILE, PODS_FILE)}
OF_POLICY = (SCORES, DEVICE, DIMENSIONS, NORM, DEVICE_DIMENSIONS, DEVICE_NORM)
"""In the order of `Policy`'s own."""
COMMON = (
    *(POLICY, LOAD, SEED, SHUFFLE, POLICY_FILE, *OF_POLICY, INFLATION, EVICTION, EVICTED, CPU_PODS, POPULARITY, STEP),
    *(GPU_WEIGHT, NEW_WORKLOAD, APPS, NEW_NODE, MAX_CPU, MAX_MEMORY, YAML_EXPORT, CSV_EXPORT),
)
