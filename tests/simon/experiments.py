"""Builders for Simon's inputs."""

import json
from pathlib import Path

import pytest
import yaml

from tests.manifests import pod, zoned_node

KEY = "alibabacloud.com/"
SHARED = Path(__file__).parents[3] / "shared/data/simon"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="Simon's recorded runs are not beside the checkout")


def gpu_node(name, gpus=2, model="T4", cpu="16", **more):
    size = {f"{KEY}gpu-count": str(gpus)} | {KEY + key.replace("_", "-"): value for key, value in more.items()}
    return zoned_node(name, labels={f"{KEY}gpu-card-model": model}, cpu=cpu, memory="64Gi", more=size)


def gpu_pod(name, milli=1000, count=1, cpu="1", spec=None, **annotations):
    annotations = {"gpu-count": count, "gpu-milli": milli} | {
        key.replace("_", "-"): value for key, value in annotations.items()
    }
    document = pod(f"a/{name}", cpu=cpu, **spec or {})
    document["metadata"]["annotations"] = {
        KEY + key: str(value) for key, value in annotations.items() if value is not None
    }
    return document


def write(path, *documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump_all(json.loads(json.dumps(documents))))
    return str(path)


def placements(result):
    return {row["name"]: (row["node"], *row["gpus"]) for row in result.json["pods"]}
