from collections import defaultdict
from collections.abc import Iterator, Sequence
from textwrap import fill

from tui import settings
from tui.cli.report import Report
from ullage.model.wording import count, few
from ullage.sources.checkup.checks import CONNECTION, OBJECTS, Check
from ullage.sources.source import Source
from widgets.text import printable

_SYMBOLS = {"ok": "●", "partial": "▲", "forbidden": "⊘", "absent": "○", "failed": "✖", "loading": "◌"}
_WIDTH = 79


def report(source: Source) -> Report:
    file = settings.path()
    named = settings.read_settings().contexts
    unused = f"; it has nothing for {source.name}, but for {few(named)}" * bool(named and source.name not in named)
    checks = [
        Check(CONNECTION, "settings", "ok" if file.exists() else "absent", f"{file}{unused}"),
        Check(CONNECTION, source.name, "ok", source.address),
        *source.checkup(),
    ]
    return Report(
        {"checks": [check._asdict() for check in checks]},
        [],
        [Check._fields, *checks],
        refused=any(check.is_fault for check in checks),
        failed=any(check.is_fault for check in checks if check.area == CONNECTION),
        prose={"table": "".join(f"{line}\n" for line in _lines(checks))},
    )


def _lines(checks: Sequence[Check]) -> Iterator[str]:
    """Checks that came out alike share a line."""
    for area in dict.fromkeys(check.area for check in checks):
        yield area.capitalize()
        alike = defaultdict(list)
        for check in sorted((one for one in checks if one.area == area), key=lambda one: one.is_fault):
            alike[check.state, _gist(check), check.cost].append(check.name)
        for (state, detail, cost), names in alike.items():
            what = count(len(names), "resource") if (area, state) == (OBJECTS, "ok") else ", ".join(names)
            yield _wrapped(f"{_SYMBOLS[state]} {state:9} ", f"{what}: {detail}" if detail else what)
            if cost:
                yield _wrapped(" " * 12, f"→ {cost}")


def _gist(check: Check) -> str:
    """What is wrong with a kind, without the kind's own name."""
    if check.area != OBJECTS:
        return check.detail.removeprefix("forbidden: ")
    if check.state == "absent":
        return ""
    words = [word for word in check.detail.removeprefix("forbidden: ").split() if word.split(".")[0] != check.name]
    return " ".join(words).removesuffix(" on").replace(" on in ", " in ")


def _wrapped(lead: str, text: str) -> str:
    indent = " " * (len(lead) + 2)
    return fill(printable(text), _WIDTH, initial_indent=f"  {lead}", subsequent_indent=indent, break_long_words=False)
