"""Fixtures for the tests of admission plugins and scheduler profiles."""

import pytest
import yaml

from tui.settings import settings_path


@pytest.fixture
def why(ullage, dump):
    """Return a function that runs `why --manifest` for one new object on a cluster of objects."""

    def run(new, cluster, *flags):
        return ullage("why", "--manifest", dump(new, name="new.json"), "--from", dump(*cluster), "-o", "json", *flags)

    return run


@pytest.fixture
def configure():
    """Return a function that writes the settings of the context `prod`, and returns the flag that selects it."""

    def write(**settings):
        settings_path().parent.mkdir(parents=True, exist_ok=True)
        settings_path().write_text(yaml.safe_dump({"contexts": {"prod": settings}}))
        return "--context=prod"

    return write
