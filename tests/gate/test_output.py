"""What the CI gate prints for people: headlines, and Markdown for a pull request."""

import pytest
from markdown_it import MarkdownIt

from tests.gate.objects import custom
from tests.manifests import deployment, node, quota
from tui.cli import markdown

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def test_a_headline_that_cannot_tell_does_not_read_as_a_yes(ullage, dump):
    release = dump(deployment("a/web", 4), name="release.json")
    result = ullage("why", "--from", dump(quota("a/q", {"cpu": "9"})), "--manifest", release)
    assert result.status == 3
    assert result.out.startswith("Deployment a/web: can't tell if its 4 pods would run.")


def test_an_unknown_kind_is_in_the_headline(ullage, dump):
    release = dump(deployment("a/web", 1), custom("db.example.com/v1", "Database", replicas=3), name="release.json")
    result = ullage("why", "--from", dump(node("n")), "--manifest", release)
    assert result.out.startswith("Can't tell: whether Database custom makes pods, and whether they fit: ")


@pytest.mark.parametrize("command", [("why", "--manifest"), ("whatif", "--add")])
@pytest.mark.parametrize(
    ("cpu", "scheduler", "status", "heading"),
    [
        ("1", "default-scheduler", 0, "### ✅ Fits: "),
        ("9", "default-scheduler", 1, "### ❌ Does not fit: "),
        ("1", "other", 3, "### ❓ Can't tell: "),
    ],
)
def test_markdown_leads_with_the_verdict(ullage, dump, command, cpu, scheduler, status, heading):
    release = dump(deployment("a/web", 2, cpu=cpu, schedulerName=scheduler), name="release.json")
    result = ullage(*command, release, "--from", dump(node("n")), "-o", "markdown")
    assert (result.status, result.out[: len(heading)]) == (status, heading)


def test_markdown_is_not_a_yes_if_only_the_first_answer_is(ullage, dump):
    release = dump(deployment("a/web", 4), name="release.json")
    result = ullage("whatif", "--from", dump(node("n")), "--add", release, "--max-copies", release, "-o", "markdown")
    assert (result.status, result.out.splitlines()[0]) == (1, "### ❌ Does not fit")


@pytest.mark.parametrize(
    "text",
    ["<img src=x> [a](b) ![c](d)", "a|b \\| `c` ``d", "**a** _b_ ~~c~~ &amp; $x$", "# a", "@team #12 www.example.com"],
)
def test_text_stays_text(text):
    for document in (markdown.table(["Why"], [[text]]), markdown.bullet_list("Why", [text])):
        *_, last = (token for token in PARSER.parse(document) if token.type == "inline")
        assert {child.type for child in last.children} <= {"text", "code_inline"}
        assert "".join(child.content for child in last.children) == text
        outside_code = "".join(child.content for child in last.children if child.type == "text")
        assert not any(mark in outside_code for mark in ("@", "#", "www."))


@pytest.mark.parametrize("command", [("why", "--manifest"), ("whatif", "--add")])
def test_a_name_cannot_add_markup(ullage, dump, command):
    release = dump(deployment("a/<b>x|y\n#", 1, cpu="9"), name="release.json")
    html = PARSER.render(ullage(*command, release, "--from", dump(node("n")), "-o", "markdown").out)
    assert ("<b>" in html, "&lt;b&gt;x|y" in html, html.count("<h")) == (False, True, 1)


def test_a_long_table_is_cut_short():
    table = markdown.table(["Why"], [["x" * 5000]] * 5000)
    assert (len(table) < 15_000, "And 4,970 more" in table) == (True, True)
