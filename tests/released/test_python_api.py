"""The released Python names, their parameters, and the attributes of all that they return."""

import importlib
from enum import Enum
from urllib.parse import unquote

import pytest

from tests.released.paths import accepts, follow, read_pins
from tests.released.samples import samples


def test_the_37_names_import_from_their_released_paths_and_take_their_released_parameters():
    pins, broken = read_pins("python-names.txt"), []
    for name, released in pins:
        module, _, attribute = name.rpartition(".")
        try:
            value = getattr(importlib.import_module(module), attribute)
        except (ImportError, AttributeError) as error:
            broken.append(f"{name}: {error}")
            continue
        if released and not accepts(value, released):
            broken.append(f"{name} no longer takes ({', '.join(released)})")
    assert len(pins) == 37
    if broken:
        pytest.fail("\n".join(["These released names are broken:", *broken]), pytrace=False)


def test_results_keep_their_attributes_methods_and_enum_members(tmp_path):
    results, broken = samples(tmp_path), []
    for path, members in read_pins("python-results.txt"):
        one_of_each_type = {type(value): value for value in follow(results, path)}.values()
        if not one_of_each_type:
            broken.append(f"{path} leads to nothing")
            continue
        # A path may lead to several types. The line is about the one that matches it best.
        lost = min(([member for member in members if not has(value, member)] for value in one_of_each_type), key=len)
        broken += [f"{path}.{member}" for member in lost]
    if broken:
        pytest.fail("\n".join(["These released members are missing or changed:", *broken]), pytrace=False)


def has(value, member):
    if "(" in member:
        name, _, released = member.removesuffix(")").partition("(")
        return hasattr(value, name) and accepts(getattr(value, name), released.split(",") if released else [])
    if isinstance(value, Enum) and member[0].isupper():
        name, _, text = member.partition("=")
        found = getattr(type(value), name, None)
        return found is not None and (not text or found == unquote(text))
    return hasattr(value, member)
