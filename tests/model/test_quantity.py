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
def test_the_grammar(text, thousandths):
    assert parse_quantity(text) == thousandths


@pytest.mark.parametrize(
    "text", ["", "NaN", "inf", "1_0", "1K", "1ki", "1 Gi", "1GB", "1e", "1e1.5", "1e3Ki", "٣", "."]
)
def test_what_kubernetes_refuses(text):
    with pytest.raises(ValueError, match="not a quantity"):
        parse_quantity(text)


@given(st.integers(0, 10**8), st.integers(0, 10**6), st.sampled_from(sorted(SCALES)))
def test_it_is_exact_and_rounds_up(whole, millionths, suffix):
    value = (whole + Fraction(millionths, 10**7)) * SCALES[suffix]
    assert parse_quantity(f"{whole}.{millionths:07}{suffix}") == math.ceil(value * 1000)


@given(st.text("0123456789.+-eEKMinmu_ ", max_size=12))
def test_any_text_is_parsed_or_refused(text):
    try:
        assert abs(parse_quantity(text)) < 2**63 * 1000
    except ValueError as error:
        assert "not a quantity" in str(error)


@pytest.mark.parametrize(
    ("summands", "canonical"),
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
def test_a_sum_is_written_like_its_first_summand_that_is_not_zero(summands, canonical):
    assert format_quantity(sum(map(parse_quantity, summands.split()))) == canonical


@given(st.integers(0, 10**9), st.sampled_from(sorted(SCALES)))
def test_the_canonical_form_reads_back(number, suffix):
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
def test_amounts_as_people_read_them(resource, quantity, shown):
    assert wording.format_amount(resource, parse_quantity(quantity)) == shown


@given(st.sampled_from(["cpu", "memory"]), st.integers(0, 2**60), st.booleans())
def test_a_shown_amount_is_close_and_never_more(resource, units, steady):
    amount = units if resource == "cpu" else units * 1000
    assert 0.9 * amount <= parse_quantity(wording.format_amount(resource, amount, steady=steady)) <= amount


def test_nearly_full_is_not_full():
    assert [wording.percent(share) for share in (0.999, 0.29, 1, math.inf)] == ["99%", "29%", "100%", ">999%"]


def test_ages():
    assert [wording.format_age(timedelta(seconds=s)) for s in (-5, 90, 600, 7200, 864000)] == [
        "0s",
        "90s",
        "10m",
        "2h",
        "10d",
    ]
