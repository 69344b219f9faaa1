import json
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage.errors import UllageError
from ullage.sources.kube import listing

# Nested objects and strings that look like the start of an item.
TRICKY = st.recursive(
    st.sampled_from(['},{"metadata":', '"items":[{"a":', 1]),
    lambda inner: st.lists(st.fixed_dictionaries({"metadata": inner}), max_size=3),
)


@given(st.lists(st.fixed_dictionaries({"metadata": TRICKY}), max_size=20), st.integers(1, 60), st.booleans())
def test_a_list_cut_anywhere_gives_the_same_items(items, size, metadata_last):
    parts = [("metadata", {"resourceVersion": "7"}), ("items", items)]
    body = json.dumps(dict(parts[::-1] if metadata_last else parts), separators=(",", ":")).encode()
    with patch.object(listing, "_BATCH_BYTES", 40):
        batches = list(listing.split_list(body[at : at + size] for at in range(0, len(body), size)))
    assert [json.loads(bytes(item)) for batch in batches for item in batch.items] == items
    assert batches[-1].metadata.resource_version == "7"


def test_a_long_list_comes_in_small_batches():
    body = json.dumps({"items": [{"metadata": "x" * 1000}] * 5000}, separators=(",", ":")).encode()
    sizes = [len(batch.items) for batch in listing.split_list(body[at : at + 9999] for at in range(0, len(body), 9999))]
    assert sum(sizes) == 5000
    assert max(sizes) < 600


@pytest.mark.parametrize("body", [b'{"items":[{"metadata":{}},', b"<html>Sign in</html>", b'{"ok":true}', b""])
def test_what_is_not_a_whole_list_is_not_an_empty_cluster(body):
    with pytest.raises(UllageError, match="not a whole Kubernetes list"):
        list(listing.split_list([body]))
