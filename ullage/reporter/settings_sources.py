"""Reads the Katalyst agent's arguments from a cluster's objects, from Helm values, or from Ullage's command line."""

import re
import shlex
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import msgspec

from ullage.errors import UllageError
from ullage.files.documents import read_settings_documents
from ullage.katalyst import flags
from ullage.katalyst.decode import format_flag_value
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.settings import ArgumentLayer
from ullage.katalyst.setup import AgentSetup, agent_daemon_sets, deployed_setup
from ullage.model.katalyst import AgentArgument
from ullage.model.snapshot import Snapshot
from ullage.model.wording import did_you_mean, join_some
from ullage.sources.kinds import DAEMON_SET

AGENT_SUBCHART = "katalyst-agent"
"""The key under which Katalyst's colocation charts keep the agent's values."""
AGENT_CHART_ORIGIN = "the chart"
COLOCATION_CHART_ORIGIN = "the colocation chart"
RECLAIM_ENABLED_LAYER = ArgumentLayer("assumed", [AgentArgument(flags.ENABLED, "true")])
"""Turns reclaim on. By default it is off, and the agent then reports 0 whatever its other settings are."""

_OTHER_SUBCHARTS = ("katalyst-controller", "katalyst-metric", "katalyst-scheduler", "katalyst-webhook")
_LOOKS_LIKE_FLAGS = re.compile("custom.?args|-reporter", re.IGNORECASE)


def setup_from_snapshot(snapshot: Snapshot, now: datetime, name: str = "") -> AgentSetup:
    """Return the setup of the cluster's agent. If there are several, `name` must pick one DaemonSet."""
    daemon_sets = [
        daemon_set for daemon_set in agent_daemon_sets(snapshot) if name in ("", daemon_set.name, daemon_set.key)
    ]
    if len(daemon_sets) > 1:
        keys = join_some((daemon_set.key for daemon_set in daemon_sets), 8)
        raise UllageError(f"several DaemonSets run katalyst-agent; choose one with --agent: {keys}")
    if not daemon_sets:
        wanted = f"DaemonSet named {name}" if name else "DaemonSet"
        reason = snapshot.sync_status(DAEMON_SET).problem or f"no {wanted} runs katalyst-agent"
        raise UllageError(f"{reason}; pass the settings with --values or --flags, or start from --defaults")
    return deployed_setup(daemon_sets[0], snapshot, now)


def layers_from_helm_values(path: str) -> tuple[list[ArgumentLayer], str]:
    """Return the arguments that a file of Helm values gives the agent, and its image as `:tag` ("" if it has none)."""
    document = _read_values_document(path)
    agent_values = document.get(AGENT_SUBCHART, document) or {}
    custom_args = _custom_args(path, document, agent_values)
    words = [f"--{flag}={format_flag_value(value)}" for flag, value in sorted(custom_args.items()) if value is not None]
    layers = [
        ArgumentLayer(_chart_of(document), RECLAIM_ENABLED_LAYER.arguments),  # The charts turn reclaim on.
        ArgumentLayer(path, list(flags.parse_arguments(words))),
    ]
    # The agent's chart prefers the global tag to its own, and Helm prefers a parent chart's globals.
    tags = (_image_tag(values) for values in (document.get("global"), agent_values.get("global"), agent_values))
    return layers, next((f":{tag}" for tag in tags if tag), "")


def _chart_of(document: dict[str, Any]) -> str:
    """Return which chart the values are for, going by where the agent's values are."""
    is_for_agent_chart = "customArgs" in document
    if is_for_agent_chart == (AGENT_SUBCHART in document):
        return "any chart"
    return AGENT_CHART_ORIGIN if is_for_agent_chart else COLOCATION_CHART_ORIGIN


def _image_tag(values: object) -> object:
    image = values.get("image") if isinstance(values, dict) else None
    return image.get("tag") if isinstance(image, dict) else None


def _read_values_document(path: str) -> dict[str, Any]:
    documents = [msgspec.json.decode(document) for document in read_settings_documents(path)]
    document = documents[0] if len(documents) == 1 else None
    if not isinstance(document, dict) or "kind" in document:
        raise UllageError(f"{path}: the file must have exactly one document, of Helm values")
    return document


def _custom_args(path: str, document: dict[str, Any], agent_values: object) -> dict[str, Any]:
    """Return the chart's `customArgs`. Raise UllageError if the flags are misplaced or are not plain text."""
    wrong_type = UllageError(f"{path}: customArgs must map flags, without their dashes, to values")
    if not isinstance(agent_values, dict):
        raise wrong_type
    custom_args = agent_values.get("customArgs") or {}
    if not isinstance(custom_args, dict):
        raise wrong_type
    about_the_agent = {key: value for key, value in document.items() if key not in _OTHER_SUBCHARTS}
    if "customArgs" not in agent_values and _LOOKS_LIKE_FLAGS.search(str(about_the_agent)):
        raise UllageError(f"{path}: the agent's flags must be under customArgs, or {AGENT_SUBCHART}.customArgs")
    for name, flag in FLAGS.items():
        if isinstance(custom_args.get(name), dict | list):
            raise UllageError(f"{path}: {name} must be text such as {flag.default}, not a map or a list")
    return custom_args


def layer_from_flags(text: str) -> ArgumentLayer:
    """Return the arguments in the value of Ullage's --flags option, split as a shell would."""
    try:
        words = [word for word in shlex.split(text) if word.strip()]
    except ValueError as error:
        raise UllageError(f"--flags: {error}") from None
    return ArgumentLayer("--flags", list(flags.parse_arguments(words)))


def parse_changes(texts: Iterable[str]) -> list[AgentArgument]:
    """Parse the `FLAG=VALUE` of each --set option."""
    changes = []
    for text in texts:
        flag, equals, value = text.strip().removeprefix("--").partition("=")
        if flag not in FLAGS:
            # The names are long, so people often type only the end of one.
            completed = next((name for name in FLAGS if flag and name.endswith(flag)), flag)
            raise UllageError(f"--set: there is no flag {flag[:100]!r}{did_you_mean(completed, FLAGS)}")
        if not equals and flag != flags.ENABLED:
            raise UllageError(f"--set takes FLAG=VALUE, such as {flag}={FLAGS[flag].default}")
        changes.append(AgentArgument(flag, value if equals else "true"))
    return changes
