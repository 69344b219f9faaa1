"""Parsing, matching and printing label selectors."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage.model.selector import Requirement, Selector, parse_selector

LABELS = {"app": "web", "example.com/tier": "front", "empty": ""}
WORDS = st.sampled_from(["app", "web", "example.com/tier", "front", "in"])
VALUES = st.lists(st.sampled_from(["web", "front", "a.b"]), min_size=1).map(tuple)
REQUIREMENTS = st.builds(Requirement, WORDS, st.sampled_from(["In", "NotIn"]), VALUES) | st.builds(
    Requirement, WORDS, st.sampled_from(["Exists", "DoesNotExist"]), st.just(())
)


@pytest.mark.parametrize(
    "text", ["", "app", "app=web", "app == web", "zone!=a", "!zone", "empty=", "app in (a, web),!x"]
)
def test_selectors_that_match(text):
    assert parse_selector(text).matches(LABELS)


@pytest.mark.parametrize("text", ["zone", "app=db", "app!=web", "!app", "zone=", "app notin (web)", "app=web,zone=a"])
def test_selectors_that_do_not_match(text):
    assert not parse_selector(text).matches(LABELS)


@pytest.mark.parametrize("text", ["=web", "app in web", "app in (web", "app=web,", "a b", "app=we b"])
def test_invalid_text_is_rejected(text):
    with pytest.raises(ValueError, match="label selector"):
        parse_selector(text)


@given(st.lists(REQUIREMENTS).map(tuple))
def test_a_printed_selector_parses_to_the_same_selector(requirements):
    selector = Selector(match_expressions=requirements)
    assert parse_selector(str(selector)) == selector
