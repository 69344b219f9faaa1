"""Text, gauges, charts and table layout, checked as plain text."""

from hypothesis import given
from hypothesis import strategies as st

from widgets.chart import AreaChart
from widgets.columns import Column, header_lines, lay_out, row_line
from widgets.gauge import gauge, sparkline
from widgets.heat import HeatMap
from widgets.plot import LinePlot, PlotSeries
from widgets.text import fit, plain_text, width_of

LINES = st.lists(st.tuples(st.text("ab 日本\x1b\n\u202e[/]"), st.just("dim")))


@given(LINES, st.integers(0, 30), st.booleans(), st.sampled_from(["end", "middle"]))
def test_a_fitted_line_has_the_exact_width_and_only_printable_characters(line, width, right, cut):
    fitted = fit(line, width, right=right, cut=cut)
    assert width_of(fitted) == width
    assert "".join(text for text, _ in fitted).isprintable()


def test_a_name_cut_in_the_middle_keeps_its_end():
    assert plain_text(fit([("shop/", "dim"), ("storefront-7d9c-x2x9k", "")], 16, cut="middle")) == "shop/store…x2x9k"


def test_rounding_never_makes_a_gauge_full_or_empty():
    drawn = [
        plain_text(gauge(5, *shares)) for shares in [(0,), (0.01,), (0.99,), (1.2,), (0.2, 0.6), (None, 0.4), (None,)]
    ]
    assert drawn == ["·····", "■····", "■■■■·", "■■■■■", "■□□··", "□□···", "?"]


def test_a_missing_value_looks_different_from_zero():
    assert plain_text(sparkline(4, [0, None, 1])) == " ▁ █"
    assert [plain_text(line) for line in AreaChart([0, None, 8, 4], 8, None, str)(6, 2)] == ["8   █ ", "0 ▁ ██"]


def test_a_spike_survives_a_narrow_chart():
    assert plain_text(AreaChart([1, 1, 1, 8], 8, None, str)(4, 1)[0]) == "8 ▁█"


def column(title, width, **options):
    return Column(title, lambda row: [(row, "")], width, **options)


def test_columns_are_dropped_by_priority_and_text_grows_before_graphics():
    columns = [
        column("name", 5, max_width=9),
        column("", 4, max_width=20, graphic=True),
        column("extra", 10, drop_priority=1),
    ]
    assert [placed.width for placed in lay_out(columns, 14)] == [9, 4]
    assert [placed.width for placed in lay_out(columns, 30)] == [9, 7, 10]


@given(st.integers(0, 80), st.text("ab日"))
def test_rows_never_overflow(width, text):
    layout = lay_out(
        [column("a", 9, max_width=30), column("b", 6, group="G", right=True), column("c", 6, group="G")], width
    )
    assert width_of(row_line(layout, text, width)) == width
    assert len(header_lines(layout, "G b", descending=True)) == 2


def test_a_plotted_line_spans_the_plot_and_breaks_at_missing_values():
    def drawn(*values):
        return [plain_text(line) for line in LinePlot([PlotSeries(values, "ok")], 3, str, ("a", "z"))(8, 2)]

    assert drawn(0, 3) == [" 3▕⣀⠤⠒⠉", "   a  z"]
    assert drawn(3, None, 0)[0] == " 3▕⠁  ⢀"


def test_a_small_heat_map_averages_nodes_instead_of_dropping_them():
    heat = HeatMap([[1, 0.5], [0, 0], [1, 1], [1, 1]], "node")
    assert [plain_text(line) for line in heat(8, 2)] == [" ▇▄ ··", " ▇▇ ▇▇"]
    assert [plain_text(line) for line in heat(4, 2)] == [" ▃▇", " a cell is 2 nodes"]
