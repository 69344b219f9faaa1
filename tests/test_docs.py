"""The manual's examples run, its links lead somewhere, and it documents the whole public API."""

import re
import shlex
import sys
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType

import pytest

import ullage as library
from ullage import features

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
API_PAGE = ROOT / "docs/python-api.md"
FEATURE_PAGE = ROOT / "docs/adding-a-feature.md"
NEEDS_CLUSTER = "# Needs a live cluster."
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def code_blocks(page, language):
    return [code for block_language, code in CODE_BLOCK.findall(page.read_text()) if block_language == language]


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def links(page):
    """Return the targets of a page's relative links and pictures."""
    without_code = re.sub(r"`[^`\n]*`", "", prose(page))
    return [target for target in re.findall(r"\]\(([^)\s]+)\)", without_code) if "://" not in target]


def anchors(page):
    """Return the anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def save_example_files(page):
    """Write each YAML example that starts with a file name, such as `# web.yaml`, to the working directory."""
    for code in code_blocks(page, "yaml"):
        if name := re.match(r"# ([\w-]+\.yaml)\n", code):
            Path(name[1]).write_text(code)


@pytest.fixture
def run_example(monkeypatch, tmp_path):
    """Return a function that runs a page's Python example as a script in an empty folder, and returns its module."""
    monkeypatch.chdir(tmp_path)

    def run(page, code):
        save_example_files(page)
        module = ModuleType("__main__")
        monkeypatch.setitem(sys.modules, "__main__", module)
        exec(compile(code, page.name, "exec"), vars(module))
        return module

    return run


PYTHON_EXAMPLES = [
    pytest.param(page, code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate(code_blocks(page, "python"), start=1)
]


@pytest.mark.parametrize(("page", "code"), PYTHON_EXAMPLES)
def test_a_python_example_runs(page, code, run_example, capsys):
    if code.startswith(NEEDS_CLUSTER):
        compile(code, page.name, "exec")
        run_example(page, "\n".join(re.findall(r"^from .*", code, re.MULTILINE)))
        return
    run_example(page, code)
    if "print(" in code:
        assert capsys.readouterr().out


def test_the_example_feature_prints_what_its_page_shows(run_example, monkeypatch, ullage):
    (code,) = code_blocks(FEATURE_PAGE, "python")
    feature = run_example(FEATURE_PAGE, code).FREEZES
    monkeypatch.setattr(features, "FEATURES", [*features.FEATURES, feature])

    (session,) = code_blocks(FEATURE_PAGE, "console")
    commands = session.split("$ ullage ")[1:]
    assert commands
    for command in commands:
        arguments, *shown_lines = command.splitlines()
        _, output, _ = ullage(*shlex.split(arguments))
        for line in shown_lines:
            assert line in output.splitlines()


def test_every_public_name_is_in_the_table_of_names():
    documented = re.findall(r"^\| `(\w+)[`(]", prose(API_PAGE).partition("## The main records")[0], re.MULTILINE)
    assert sorted(documented) == sorted(library.__all__)


def test_the_old_import_paths_in_the_manual_work():
    paths = re.findall(r"`(ullage\.[\w.]+)\.(\w+)`", prose(API_PAGE))
    assert paths
    for module, name in paths:
        resolve_name(f"{module}:{name}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    broken = []
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_links_to_every_page():
    readme, *other_pages = PAGES
    linked = {ROOT / link.partition("#")[0] for link in links(readme)}
    assert set(other_pages) <= linked
