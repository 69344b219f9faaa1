"""One declaration of a column serves the console, the command's table, CSV and JSON."""

from tui.data_column import DataColumn, csv_rows, json_object, table_rows

NAME = DataColumn("name", lambda row: row["name"])
RATIO = DataColumn("ratio", lambda row: row["ratio"], title="busy(5m)", text=lambda row: f"{row['ratio']:.0%}")
ROW = {"name": "web", "ratio": 0.5}


def test_scripts_get_the_keys_and_the_values():
    assert json_object([NAME, RATIO], ROW) == {"name": "web", "ratio": 0.5}
    assert csv_rows([NAME, RATIO], [ROW]) == [["name", "ratio"], ["web", 0.5]]


def test_the_command_table_has_the_titles_in_capitals_and_the_text():
    assert table_rows([NAME, RATIO], [ROW]) == [["NAME", "BUSY(5m)"], ["web", "50%"]]


def test_the_console_shows_the_text_and_sorts_by_the_value():
    column = RATIO.in_console(5, tone="dim")
    assert (column.title, column.cell(ROW), column.sort(ROW)) == ("busy(5m)", [("50%", "dim")], 0.5)
