"""Settings from a cluster's objects, from Helm values or from flags."""

import re
import shlex
from collections.abc import Iterable
from datetime import datetime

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

SUBCHART, COLOCATION = "katalyst-agent", "colocation"
COLOCATION_CHART = f"the {COLOCATION} chart"
RECLAIM_ENABLED_LAYER = ArgumentLayer("assumed", [AgentArgument(flags.ENABLED, "true")])


def setup_from_snapshot(snapshot: Snapshot, now: datetime, name: str = "") -> AgentSetup:
    found = [one for one in agent_daemon_sets(snapshot) if name in ("", one.name, one.key)]
    if found[1:]:
        raise UllageError(f"there are several agents; choose with --agent: {join_some((one.key for one in found), 8)}")
    if not found:
        feed = snapshot.sync_status(DAEMON_SET)
        reason = feed.problem or f"no DaemonSet {f'named {name} ' * bool(name)}runs katalyst-agent"
        raise UllageError(f"{reason}; give the settings with --values or --flags, or start from --defaults")
    return deployed_setup(found[0], snapshot, now)


def layers_from_helm_values(path: str) -> tuple[list[ArgumentLayer], str]:
    """Also gives the image's tag, as far as they name it."""
    found = [msgspec.json.decode(document) for document in read_settings_documents(path)]
    if len(found) != 1 or not isinstance(whole := found[0], dict) or "kind" in whole:
        raise UllageError(f"{path}: not one document of Helm values")
    values = whole.get(SUBCHART, whole)
    custom = (values.get("customArgs") or {}) if isinstance(values, dict) else None
    if not isinstance(custom, dict):
        raise UllageError(f"{path}: customArgs must map flags, without their dashes, to values")
    if "customArgs" not in values and re.search("custom.?args|-reporter", str(whole), re.IGNORECASE):
        raise UllageError(f"{path}: its flags must be under customArgs, or {SUBCHART}.customArgs")
    if nested := [flag for flag in FLAGS if isinstance(custom.get(flag), dict | list)]:
        raise UllageError(f"{path}: {nested[0]} must be text such as {FLAGS[nested[0]].default}, not nested")
    words = [f"--{flag}={format_flag_value(value)}" for flag, value in sorted(custom.items()) if value is not None]
    chart, image = COLOCATION_CHART if SUBCHART in whole else "the chart", values.get("image")
    tag = f":{image['tag']}" if isinstance(image, dict) and image.get("tag") else ""
    return [
        ArgumentLayer(chart, RECLAIM_ENABLED_LAYER.arguments),
        ArgumentLayer(path, list(flags.parse_arguments(words))),
    ], tag


def layer_from_flags(text: str) -> ArgumentLayer:
    try:
        return ArgumentLayer(
            "--flags", list(flags.parse_arguments([word for word in shlex.split(text) if word.strip()]))
        )
    except ValueError as error:
        raise UllageError(f"--flags: {error}") from None


def parse_changes(texts: Iterable[str]) -> list[AgentArgument]:
    changes = []
    for text in texts:
        flag, sign, value = text.strip().removeprefix("--").partition("=")
        if flag not in FLAGS:
            ending = [name for name in FLAGS if flag and name.endswith(flag)]
            raise UllageError(
                f"--set: there is no flag {flag[:100]!r}{did_you_mean(ending[0] if ending else flag, FLAGS)}"
            )
        if not sign and flag != flags.ENABLED:
            raise UllageError(f"--set takes FLAG=VALUE, such as {flag}={FLAGS[flag].default}")
        changes.append(AgentArgument(flag, value if sign else "true"))
    return changes
