"""Access paths, such as `Judge.pod().checks[].verdict`, and signatures as text."""

import inspect
import re
from collections.abc import Iterable, Mapping
from pathlib import Path


def read_pins(name):
    """The words of a data file by heading. A heading starts a line, and its words are indented below it."""
    pins = []
    for line in Path(__file__).with_name(name).read_text().splitlines():
        if line.startswith(" "):
            pins[-1][1].extend(line.split())
        elif line and not line.startswith("#"):
            pins.append((line, []))
    return pins


def elements(value):
    """What `[]` means in a path: a mapping's values, or the items of any other collection."""
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(value)
    return []


def follow(samples, path):
    """Every object that the path leads to, starting from the samples of its first call."""
    call = max((call for call in samples if path.startswith(call)), key=len)
    found = samples[call]
    for step in re.findall(r"\[\]|\w+", path.removeprefix(call)):
        if step == "[]":
            found = [element for value in found for element in elements(value)]
        else:
            found = [getattr(value, step, None) for value in found]
        found = list({id(value): value for value in found if value is not None}.values())
    return found


def parameters(function):
    """Parameter names in order. `name=` has a default, and `*name` can only be given by keyword."""
    words = []
    for parameter in inspect.signature(function).parameters.values():
        prefix = "*" if parameter.kind is parameter.KEYWORD_ONLY else ""
        suffix = "" if parameter.default is parameter.empty else "="
        words.append(prefix + parameter.name + suffix)
    return words


def accepts(function, released):
    """Whether each call that the released parameters allowed still works, by position and by keyword."""
    initializer = function.__init__ if isinstance(function, type) else function
    renamed = getattr(initializer, "old_keywords", {})
    released = [re.sub(r"\w+", lambda name: renamed.get(name[0], name[0]), word) for word in released]
    names = [word.strip("*=") for word in released]
    positional = [word.strip("=") for word in released if not word.startswith("*")]
    required = [word.strip("*") for word in released if not word.endswith("=")]
    signature = inspect.signature(function)
    try:
        signature.bind(**dict.fromkeys(names))
        signature.bind(**dict.fromkeys(required))
        by_position = signature.bind_partial(*positional).arguments
    except TypeError:
        return False
    # A parameter may have a new name, if the old keyword still works. It may not change places with another.
    return all(name == given or name not in names for name, given in by_position.items())
