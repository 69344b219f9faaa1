"""Settings from a cluster's objects, from Helm values or from flags."""

import re
import shlex
from collections.abc import Iterable
from datetime import datetime

import msgspec

from ullage.errors import UllageError
from ullage.katalyst import flags
from ullage.katalyst.flags import FLAGS
from ullage.katalyst.settings import Layer
from ullage.katalyst.setup import Setup, agents, deployed
from ullage.model.katalyst import Argument
from ullage.model.snapshot import Input, Snapshot
from ullage.model.wording import few, nearest
from ullage.sources.decode.katalyst import flag_text
from ullage.sources.documents import settings_documents

SUBCHART, COLOCATION = "katalyst-agent", "colocation"
COLOCATION_CHART = f"the {COLOCATION} chart"
RECLAIMING = Layer("assumed", [Argument(flags.ENABLED, "true")])


def from_objects(snapshot: Snapshot, now: datetime, name: str = "") -> Setup:
    found = [one for one in agents(snapshot) if name in ("", one.name, one.key)]
    if found[1:]:
        raise UllageError(f"there are several agents; choose with --agent: {few((one.key for one in found), 8)}")
    if not found:
        feed = snapshot.feed(Input.DAEMON_SETS)
        reason = feed.problem or f"no DaemonSet {f'named {name} ' * bool(name)}runs katalyst-agent"
        raise UllageError(f"{reason}; give the settings with --values or --flags, or start from --defaults")
    return deployed(found[0], snapshot, now)


def from_values(path: str) -> tuple[list[Layer], str]:
    """Also gives the image's tag, as far as they name it."""
    found = [msgspec.json.decode(document) for document in settings_documents(path)]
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
    words = [f"--{flag}={flag_text(value)}" for flag, value in sorted(custom.items()) if value is not None]
    chart, image = COLOCATION_CHART if SUBCHART in whole else "the chart", values.get("image")
    tag = f":{image['tag']}" if isinstance(image, dict) and image.get("tag") else ""
    return [Layer(chart, RECLAIMING.arguments), Layer(path, list(flags.arguments_in(words)))], tag


def from_flags(text: str) -> Layer:
    try:
        return Layer("--flags", list(flags.arguments_in([word for word in shlex.split(text) if word.strip()])))
    except ValueError as error:
        raise UllageError(f"--flags: {error}") from None


def changes_in(texts: Iterable[str]) -> list[Argument]:
    changes = []
    for text in texts:
        flag, sign, value = text.strip().removeprefix("--").partition("=")
        if flag not in FLAGS:
            ending = [name for name in FLAGS if flag and name.endswith(flag)]
            raise UllageError(f"--set: there is no flag {flag[:100]!r}{nearest(ending[0] if ending else flag, FLAGS)}")
        if not sign and flag != flags.ENABLED:
            raise UllageError(f"--set takes FLAG=VALUE, such as {flag}={FLAGS[flag].default}")
        changes.append(Argument(flag, value if sign else "true"))
    return changes
