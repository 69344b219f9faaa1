"""The fields of the Simon pane's settings form: each one's label, help and parser.

A help text must fit in about 36 characters, which is the room that it has on a screen of 80 columns.
"""

import os
from itertools import islice
from pathlib import Path
from typing import get_args

from tui.shell.form import FormField, number_parser, yes_no_field
from ullage.files.documents import expand_home
from ullage.model.wording import did_you_mean
from ullage.simon.config import DESCHEDULE_POLICIES, AppSource, DimensionMethod, GpuSelectionMethod, NormMethod
from ullage.simon.policy import KUBERNETES_SCORE_WEIGHTS, PUBLISHED_POLICIES, SIMON_SCORES

# The choices of the Source field.
SAMPLE = "built-in sample"
CLUSTER = "this cluster"
CONFIG = "config file"
TRACE = "trace"

CHART_PREFIX = "chart:"
"""Marks a path in the Apps field as a Helm chart."""

_MAX_FOLDERS_SEARCHED = 200
_MAX_SEARCH_DEPTH = 3

_parse_ratio = number_parser(float, 0, 100)
_parse_percentage = number_parser(int, 0, 100)
_parse_weight = number_parser(int, 1, 1_000_000)


def _find_files(*suffixes: str) -> list[str]:
    """Return the files with these suffixes in the working directory and a few levels below it, to offer in a picker."""
    paths = []
    for folder, subfolders, names in islice(os.walk("."), _MAX_FOLDERS_SEARCHED):
        # os.walk descends only into the names that are left in `subfolders`.
        if folder.count("/") < _MAX_SEARCH_DEPTH:
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        else:
            subfolders.clear()
        paths += [str(Path(folder, name)) for name in sorted(names) if name.lower().endswith(suffixes)]
    return paths


def _find_yaml_files() -> list[str]:
    return _find_files(".yaml", ".yml", ".json")


def _find_csv_files() -> list[str]:
    return _find_files(".csv")


def _parse_path(text: str) -> str:
    if not text:
        raise ValueError("press enter to pick a file")
    path = str(expand_home(text))
    if not os.path.exists(path):  # noqa: PTH110  # Path.exists can raise, for example on a name that is too long.
        raise ValueError("there is no such file")
    return path


def _parse_optional_path(text: str) -> str:
    return _parse_path(text) if text else ""


def _comma_separated(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",") if entry.strip()]


def _parse_scores(text: str) -> dict[str, int]:
    """Parse "NAME=WEIGHT,NAME=WEIGHT". A missing weight is 1."""
    known = [*SIMON_SCORES, *KUBERNETES_SCORE_WEIGHTS]
    weights = {}
    for entry in _comma_separated(text):
        name, _, weight = entry.partition("=")
        name = name.strip()
        if name not in known:
            raise ValueError(f"no such plugin{did_you_mean(name, known)}")
        weights[name] = int(_parse_weight(weight or "1"))
    return weights


def _parse_apps(text: str) -> tuple[AppSource, ...]:
    """Parse "NAME=PATH,NAME=chart:PATH". An app without a name is named after its file."""
    apps = []
    for entry in _comma_separated(text):
        name, _, location = entry.rpartition("=")
        path = _parse_path(location.removeprefix(CHART_PREFIX))
        apps.append(AppSource(name or Path(path).stem, path, chart=location.startswith(CHART_PREFIX)))
    return tuple(apps)


SOURCE = FormField("Source", "where the nodes and pods come from", choices=(SAMPLE, CLUSTER, CONFIG, TRACE))
CONFIG_FILE = FormField("Config", "a Simon config; fills in this form", _parse_path, suggestions=_find_yaml_files)
NODES_FILE = FormField("Nodes CSV", "the trace's file of nodes", _parse_path, suggestions=_find_csv_files)
PODS_FILE = FormField("Pods CSV", "the trace's file of pods", _parse_path, suggestions=_find_csv_files)
REPACK = yes_no_field("Repack", "schedule running pods again too")

POLICY = FormField("Policy", "one of the six in Simon's paper", choices=tuple(PUBLISHED_POLICIES))
POLICY_FILE = FormField(
    "Scheduler config", "a file to read the policy from", _parse_optional_path, suggestions=_find_yaml_files
)
SCORES = FormField("Scores", "score plugins, as NAME=WEIGHT,…", _parse_scores)
DEVICE = FormField("Device", "how to choose a GPU (gpuSelMethod)", choices=get_args(GpuSelectionMethod))
DIMENSIONS = FormField("Node dimensions", "DotProductScore's dimExtMethod", choices=get_args(DimensionMethod))
NORM = FormField("Node norm", "DotProductScore's normMethod", choices=get_args(NormMethod))
DEVICE_DIMENSIONS = FormField("Device dimensions", "dimExtMethod for choosing a GPU", choices=get_args(DimensionMethod))
DEVICE_NORM = FormField("Device norm", "normMethod for choosing a GPU", choices=get_args(NormMethod))

LOAD = FormField("Load", "times all GPUs; 0 keeps the load", _parse_ratio)
SEED = FormField("Seed", "the seed of every random choice", number_parser(int, -(2**63), 2**63 - 1))
SHUFFLE = yes_no_field("Shuffle", "if no, pods go by time, then name")
INFLATION = FormField("Inflation", "above 1, tests how much more fits", _parse_ratio)
DESCHEDULE_POLICY = FormField("Deschedule", "evicts pods and places them again", choices=("", *DESCHEDULE_POLICIES))
DESCHEDULE_RATIO = FormField("Deschedule ratio", "the largest share of pods to evict", number_parser(float, 0, 1))

TYPICAL_CPU_PODS = yes_no_field("Typical CPU pods", "pods without GPUs can be typical")
TYPICAL_SHARE = FormField("Typical share", "percent of pods that are typical", _parse_percentage)
TYPICAL_STEP = FormField("Typical step", "pod sizes to add at a time", number_parser(int, 0, 1_000_000))
TYPICAL_GPU_WEIGHT = FormField(
    "Typical GPU weight", "extra weight for each whole GPU", number_parser(float, 0, 1_000_000)
)

NEW_WORKLOAD = FormField("New workload", "typical pods after the first phase", _parse_optional_path)
APPS = FormField("Apps", "NAME=PATH or NAME=chart:PATH,…", _parse_apps)
NEW_NODE = FormField("New node", "a Node to add until all pods fit", _parse_optional_path)
MAX_CPU = FormField("MaxCPU", "fail above this percent of CPU", _parse_percentage)
MAX_MEMORY = FormField("MaxMemory", "fail above this percent of memory", _parse_percentage)
YAML_EXPORT = FormField("Export pods to", "a folder for the pods, as YAML")
CSV_EXPORT = FormField("Export tables to", "a folder for nodes and pods, as CSV")

FIELDS_BY_SOURCE = {SAMPLE: (), CLUSTER: (REPACK,), CONFIG: (CONFIG_FILE, REPACK), TRACE: (NODES_FILE, PODS_FILE)}
"""The fields that are shown only for one choice of source."""
POLICY_FIELDS = (SCORES, DEVICE, DIMENSIONS, NORM, DEVICE_DIMENSIONS, DEVICE_NORM)
"""The fields that make up a policy. Choosing a published policy or a scheduler config fills them in."""
COMMON_FIELDS = (
    POLICY,
    LOAD,
    SEED,
    SHUFFLE,
    POLICY_FILE,
    *POLICY_FIELDS,
    INFLATION,
    DESCHEDULE_POLICY,
    DESCHEDULE_RATIO,
    TYPICAL_CPU_PODS,
    TYPICAL_SHARE,
    TYPICAL_STEP,
    TYPICAL_GPU_WEIGHT,
    NEW_WORKLOAD,
    APPS,
    NEW_NODE,
    MAX_CPU,
    MAX_MEMORY,
    YAML_EXPORT,
    CSV_EXPORT,
)
"""The fields that are shown for every source, in order."""
