"""What each command prints, reduced to the parts that a script relies on."""

import json
import re

from tests.manifests import NOW
from tests.released.samples import FILES

AT = f"--at={NOW.isoformat()}"
DEMO = ["--demo", AT]
SMALL = [f"--from={FILES / 'cluster.yaml'}", AT]
HISTORY = [f"--samples={FILES / 'samples.csv'}", "--defaults"]
TRACE = [f"--nodes={FILES / 'trace-nodes.csv'}", f"--pods={FILES / 'trace-pods.csv'}"]

RUNS = {
    "nodes": [[*DEMO, "--group-by=pool"], SMALL],
    "throttles": [DEMO],
    "throttles --cpu": [DEMO],
    "quotas": [DEMO],
    "quotas --charges": [DEMO],
    "why": [DEMO, SMALL],
    "why --manifest": [[str(FILES / "web.yaml"), "--namespace=shop", *SMALL]],
    "triage": [DEMO, SMALL],
    "colocation": [["mixer-c-01", *DEMO], ["colo-b-02", *DEMO]],
    "whatif": [
        [f"--scenario={FILES / 'scenario.yaml'}", *SMALL],
        ["--drain=n1", *SMALL],
        ["--scale=Deployment/shop/web=30", *SMALL],
        ["--scale=Deployment/shop/web=4", "--survive=node", *SMALL],
        ["--drain=general-a-01", "--add-nodes=general-a-02=1", *DEMO],
    ],
    "doctor": [DEMO, SMALL],
    "reporter show": [DEMO],
    "reporter lint": [
        ["--flags=--headroom-reporter-sync-period=0s --headroom-reporter-sliding-window-max-stp=1"],
        DEMO,
    ],
    "reporter replay": [[*HISTORY, "--set=headroom-reporter-sliding-window-time=1m"]],
    "reporter tune": [HISTORY],
    "simon apply": [["-f", str(FILES / "simon.yaml")]],
    "simon sweep": [[*TRACE, "--policy=fgd", "--seeds=1", "--jobs=1"]],
}
"""The arguments of each command's runs. Together they fill every nested list of its answer."""

_KEYED_BY_NAMES = ("labels", "charges", "namespaces", "throttles", "throttle_shortfalls", "flags", "recommended")
_ENUMERATED = re.compile(
    r"""
    nodes\[\]\.(standing|reclaimable\.source) | usage\.source | source | (throttles|quotas|compared)\[\]\.kind
    | pods\[\]\.(state|admission\.verdict|throttles\.\*|phase) | (findings|problems)\[\]\.severity
    | unplaced\[\]\.state | placed\[\]\.role | losses\[\]\.domain | checks\[\]\.(state|area)
    | scores\[\]\.settings | figures\[\]\.unit | analyses\[\]\.tag | charges\.\*\.calculators\[\]
    """,
    re.VERBOSE,
)


def json_words(ullage, command):
    """The key paths of the command's JSON, and `path=value` for each enumerated value."""
    words = set()
    for arguments in RUNS[command]:
        outcome = ullage(*command.split(), *arguments, "--output=json")
        assert outcome.status != 2, outcome.err
        words.update(_words(json.loads(outcome.out), ""))
    return words


def _words(value, path):
    if isinstance(value, dict):
        for key, inner in value.items():
            is_name = path.endswith(_KEYED_BY_NAMES) or not re.fullmatch(r"\w+", key)
            inner_path = f"{path}.{'*' if is_name else key}".lstrip(".")
            yield inner_path
            yield from _words(inner, inner_path)
    elif isinstance(value, list):
        for inner in value:
            yield from _words(inner, f"{path}[]")
    elif value and path == "findings[].evidence[]":
        yield f"{path}={value.split()[0]}"  # The kind, which comes before the object's name.
    elif value and _ENUMERATED.fullmatch(path):
        yield f"{path}={value.replace(' ', '%20')}"


def csv_header(ullage, command):
    return ullage(*command.split(), *RUNS[command][0], "--output=csv").out.splitlines()[0].split(",")


def help_words(ullage, command):
    """The flags that the command's help lists, each short one joined to its long one, and their choices."""
    outcome = ullage(*command.split()[1:], "--help")
    assert outcome.status == 0, outcome.err
    words = set()
    for flags in re.findall(r"^\W{1,6}?(--[\w-]+(?: +-[\w-]+)*)", outcome.out, re.MULTILINE):
        first, *others = flags.split()
        words.add(first)
        words.update(f"{first}/{other}" for other in others)
    for choices in re.findall(r"\[choices:([^]]*)\]", outcome.out):
        words.update(re.findall(r"[\w-]+", choices))
    words.update(re.findall(r"ULLAGE_\w+", outcome.out))
    return words
