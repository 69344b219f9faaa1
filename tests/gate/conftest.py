"""Runs a manifest through both commands of the CI gate, which must agree."""

from typing import NamedTuple

import pytest

from tests.gate.objects import NO_ATTACH_LIMITS


class GateResult(NamedTuple):
    """The exit status of both commands, and the JSON of each."""

    status: int
    why: dict
    whatif: dict

    @property
    def replicas(self):
        return {row["pod"]: row["replicas"] for row in self.why["pods"]}

    def both_say(self, text):
        return text in str(self.why) and text in str(self.whatif)


@pytest.fixture
def gate(ullage, dump):
    def check(cluster, *objects):
        source = ["--from", dump(*cluster, NO_ATTACH_LIMITS), "-n", "a", "-o", "json"]
        path = dump(*objects, name="release.json")
        why = ullage("why", "--manifest", path, *source)
        whatif = ullage("whatif", "--add", path, *source)
        assert why.status == whatif.status != 2, (why, whatif)
        return GateResult(why.status, why.json, whatif.json)

    return check
