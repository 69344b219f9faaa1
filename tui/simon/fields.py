"""The rows of the form."""

import os
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import get_args

from tui.shell.form import FormField, number_parser, yes_no_field
from ullage.files.documents import expand_home
from ullage.model.wording import did_you_mean
from ullage.simon.config import DESCHEDULE_POLICIES, AppSource, DimensionMethod, GpuSelectionMethod, NormMethod
from ullage.simon.policy import KUBERNETES_SCORE_WEIGHTS, PUBLISHED_POLICIES, SIMON_SCORES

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
    path = str(expand_home(text)) if text else ""
    if (text or needed) and not os.path.exists(path):  # noqa: PTH110  # It never raises.
        raise ValueError("there is no such file" if text else "press enter to pick one")
    return path


def _weights(text: str) -> dict[str, int]:
    known, weights = [*SIMON_SCORES, *KUBERNETES_SCORE_WEIGHTS], {}
    for name, _, weight in (part.strip().partition("=") for part in text.split(",") if part.strip()):
        if name.strip() not in known:
            raise ValueError(f"no such plugin{did_you_mean(name, known)}")
        weights[name.strip()] = int(number_parser(int, 1, 1_000_000)(weight or "1"))
    return weights


def _apps(text: str) -> tuple[AppSource, ...]:
    apps = []
    for entry in filter(None, map(str.strip, text.split(","))):
        name, _, place = entry.rpartition("=")
        path = _path(place.removeprefix("chart:"), needed=True)
        apps.append(AppSource(name or Path(path).stem, path, place.startswith("chart:")))
    return tuple(apps)


_needed: Callable[[str], str] = partial(_path, needed=True)
_yaml, _csv, _ratio = partial(_files, ".yaml", ".yml", ".json"), partial(_files, ".csv"), number_parser(float, 0, 100)

SOURCE = FormField("Source", "the nodes and pods", choices=(SAMPLE, CLUSTER, CONFIG, TRACE))
CONFIG_FILE = FormField("Config", "fills in the settings below", _needed, suggestions=_yaml)
NODES_FILE = FormField("Nodes CSV", "sn, cpu_milli, memory_mib, gpu…", _needed, suggestions=_csv)
PODS_FILE = FormField("Pods CSV", "name, cpu_milli, memory_mib…", _needed, suggestions=_csv)
REPACK = yes_no_field("Repack", "place the bound pods again too")
POLICY = FormField("Policy", "one of the paper's six", choices=tuple(PUBLISHED_POLICIES))
POLICY_FILE = FormField("Scheduler config", "or a file; either fills in below", _path, suggestions=_yaml)
SCORES = FormField("Scores", "plugins, as NAME=WEIGHT,…", _weights)
DEVICE = FormField("Device", "gpuSelMethod", choices=get_args(GpuSelectionMethod))
DIMENSIONS = FormField("Node dimensions", "DotProductScore's dimExtMethod", choices=get_args(DimensionMethod))
NORM = FormField("Node norm", "its normMethod", choices=get_args(NormMethod))
DEVICE_DIMENSIONS = FormField("Device dimensions", "the same, to choose a device", choices=get_args(DimensionMethod))
DEVICE_NORM = FormField("Device norm", "likewise", choices=get_args(NormMethod))
LOAD = FormField("Load", "times all GPUs; 0 is as given", _ratio)
SEED = FormField("Seed", "for every random choice", number_parser(int, -(2**63), 2**63 - 1))
SHUFFLE = yes_no_field("Shuffle", "or else by time and name")
INFLATION = FormField("Inflation", "above 1, probes with clones", _ratio)
EVICTION = FormField("Deschedule", "evicts pods and places them again", choices=("", *DESCHEDULE_POLICIES))
EVICTED = FormField("Deschedule ratio", "the most of the pods to evict", number_parser(float, 0, 1))
CPU_PODS = yes_no_field("Typical CPU pods", "count pods without GPUs")
POPULARITY = FormField("Typical share", "percent of pods that are typical", number_parser(int, 0, 100))
STEP = FormField("Typical step", "shapes taken at a time", number_parser(int, 0, 1_000_000))
GPU_WEIGHT = FormField("Typical GPU weight", "more weight for each whole GPU", number_parser(float, 0, 1_000_000))
NEW_WORKLOAD = FormField("New workload", "manifests for later typical pods", _path)
APPS = FormField("Apps", "NAME=PATH or NAME=chart:PATH,…", _apps)
NEW_NODE = FormField("New node", "added until everything fits", _path)
MAX_CPU = FormField("MaxCPU", "percent that may be requested", number_parser(int, 0, 100))
MAX_MEMORY = FormField("MaxMemory", "likewise", number_parser(int, 0, 100))
YAML_EXPORT = FormField("Export pods to", "a folder, for YAML")
CSV_EXPORT = FormField("Export tables to", "a folder, for CSV")

FIELDS_BY_SOURCE = {SAMPLE: (), CLUSTER: (REPACK,), CONFIG: (CONFIG_FILE, REPACK), TRACE: (NODES_FILE, PODS_FILE)}
POLICY_FIELDS = (SCORES, DEVICE, DIMENSIONS, NORM, DEVICE_DIMENSIONS, DEVICE_NORM)
"""In the order of `Policy`'s own."""
COMMON_FIELDS = (
    *(
        POLICY,
        LOAD,
        SEED,
        SHUFFLE,
        POLICY_FILE,
        *POLICY_FIELDS,
        INFLATION,
        EVICTION,
        EVICTED,
        CPU_PODS,
        POPULARITY,
        STEP,
    ),
    *(GPU_WEIGHT, NEW_WORKLOAD, APPS, NEW_NODE, MAX_CPU, MAX_MEMORY, YAML_EXPORT, CSV_EXPORT),
)
