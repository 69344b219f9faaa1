"""Parsing and writing Kubernetes quantities, and how amounts, percentages and ages are shown."""

import math
from datetime import timedelta
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ullage.model import wording
from ullage.model.quantity import format_quantity, parse_quantity, to_base_units

SCALES = {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": 1, "k": 10**3, "M": 10**6}
SCALES |= {"G": 10**9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "e2": 100, "E-2": Fraction(1, 100)}


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [
        ("1900m", 1900),
        ("1e3", 10**6),
        ("1E3", 10**6),
        ("1E", 10**21),
        ("1Ei", 2**60 * 1000),
        ("1.5Gi", 3 * 2**29 * 1000),
        ("100u", 1),
        ("1n", 1),
        ("+.5", 500),
        ("5.", 5000),
        ("-1500u", -2),
        ("0Mi", 0),
        ("9007199254740993", 9007199254740993000),
        ("1e-999999999", 1),
        ("1e999999999", (2**63 - 1) * 1000),
        (0.1, 100),
        (64.6, 64600),
        (2, 2000),
    ],
)
def test_valid_quantities_are_parsed(text, thousandths):
    assert parse_quantity(text) == thousandths


@pytest.mark.parametrize(
    "text", ["", "NaN", "inf", "1_0", "1K", "1ki", "1 Gi", "1GB", "1e", "1e1.5", "1e3Ki", "٣", "."]
)
def test_invalid_quantities_are_rejected(text):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_quantity(text)


@given(st.integers(0, 10**8), st.integers(0, 10**6), st.sampled_from(sorted(SCALES)))
def test_parsing_is_exact_and_rounds_up(whole, millionths, suffix):
    value = (whole + Fraction(millionths, 10**7)) * SCALES[suffix]
    assert parse_quantity(f"{whole}.{millionths:07}{suffix}") == math.ceil(value * 1000)


@given(st.text("0123456789.+-eEKMinmu_ ", max_size=12))
def test_any_text_is_parsed_or_rejected(text):
    try:
        assert abs(parse_quantity(text)) < 2**63 * 1000
    except ValueError as error:
        assert "not a quantity" in str(error)


@pytest.mark.parametrize(
    ("terms", "canonical"),
    [
        ("1.5Gi", "1536Mi"),
        ("0.5", "500m"),
        ("2000", "2k"),
        ("0Gi", "0"),
        ("1e3 1e3", "2e3"),
        ("0.5Ki", "512"),
        ("0 1Gi 1G", "2073741824"),
        ("0Mi 1G 1G", "2G"),
        ("512Mi 536870912", "1Gi"),
        ("1024 1Ki", "2048"),
    ],
)
def test_a_sum_has_the_notation_of_its_first_nonzero_term(terms, canonical):
    assert format_quantity(sum(map(parse_quantity, terms.split()))) == canonical


@given(st.integers(0, 10**9), st.sampled_from(sorted(SCALES)))
def test_a_formatted_quantity_parses_to_the_same_amount(number, suffix):
    amount = parse_quantity(f"{number}{suffix}")
    assert parse_quantity(format_quantity(amount)) == amount


def test_whole_amounts_stay_integers():
    assert [to_base_units(2**60 * 1000 + 1000), to_base_units(-1500)] == [2**60 + 1, -1.5]


@pytest.mark.parametrize(
    ("resource", "quantity", "shown"),
    [
        ("cpu", "1900m", "1.9"),
        ("cpu", "39990m", "39.9"),
        ("cpu", "-4m", "-4m"),
        ("cpu", "63500", "63.5k"),
        ("memory", "1536Mi", "1.5Gi"),
        ("requests.memory", "1023Mi", "0.99Gi"),
        ("hugepages-2Mi", "4Mi", "4Mi"),
        ("gold.storageclass.storage.k8s.io/requests.storage", "1Ti", "1Ti"),
        ("gold.storageclass.storage.k8s.io/persistentvolumeclaims", "2048", "2048"),
        ("pods", "0", "0"),
    ],
)
def test_amounts_are_formatted_for_display(resource, quantity, shown):
    assert wording.format_amount(resource, parse_quantity(quantity)) == shown


@given(st.sampled_from(["cpu", "memory"]), st.integers(0, 2**60), st.booleans())
def test_a_displayed_amount_is_close_and_never_larger(resource, units, steady):
    amount = units if resource == "cpu" else units * 1000
    assert 0.9 * amount <= parse_quantity(wording.format_amount(resource, amount, steady=steady)) <= amount


def test_percentages_round_down():
    assert [wording.percent(share) for share in (0.999, 0.29, 1, math.inf)] == ["99%", "29%", "100%", ">999%"]


@pytest.mark.parametrize(("seconds", "shown"), [(-5, "0s"), (90, "90s"), (600, "10m"), (7200, "2h"), (864000, "10d")])
def test_an_age_uses_the_largest_unit_of_which_it_has_two(seconds, shown):
    assert wording.format_age(timedelta(seconds=seconds)) == shown
