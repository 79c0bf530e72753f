"""The manual's examples run and find results, its links resolve, and its helper reference matches the docstrings.

`python -m tests.end_to_end.test_docs` regenerates the reference.
"""

import ast
import re
from pathlib import Path

import pytest

from rlm_tools.worker.helpers import HELPERS

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
REFERENCE_PAGE = CHECKOUT / "docs/helpers.md"
REFERENCE_MARKER = re.compile(r"<!-- Generated from here on: .* -->\n")
REGENERATE_COMMAND = "python -m tests.end_to_end.test_docs"
# The README's example is about Django. This file stands in for it.
README_FILES = {"a.py": "def must_update_salt():\n    return True\n\nmust_update_salt()\n"}
REQUIRE_RESULT_SOURCE = """
def require_result(helper_name, result):
    is_empty_report = isinstance(result, str) and result.startswith("No ")
    assert result and not is_empty_report, f"{helper_name} found nothing: {result!r}"
    return result
"""


class HelperCallChecker(ast.NodeTransformer):
    """Wraps each helper call in `require_result`."""

    def visit_Call(self, node):
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in HELPERS:
            return ast.Call(ast.Name("require_result"), [ast.Constant(node.func.id), node], [])
        return node


def add_result_checks(code):
    return REQUIRE_RESULT_SOURCE + ast.unparse(HelperCallChecker().visit(ast.parse(code)))


def read_examples(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text())


def generate_reference_page():
    text = REFERENCE_PAGE.read_text()
    manuals = "".join(f"\n### {name}\n\n```text\n{helper.manual}\n```\n" for name, helper in HELPERS.items())
    return f"{REFERENCE_MARKER.split(text)[0]}<!-- Generated from here on: {REGENERATE_COMMAND} -->\n{manuals}"


def test_helper_reference_is_current():
    assert REFERENCE_PAGE.read_text() == generate_reference_page(), f"Run {REGENERATE_COMMAND}"


@pytest.mark.parametrize("page", [page for page in PAGES if read_examples(page)], ids=lambda page: page.name)
def test_examples_run_and_find_results(open_session, page):
    session = open_session(README_FILES) if page.name == "README.md" else open_session(path=CHECKOUT)
    for example in read_examples(page):
        session.run(add_result_checks(example))


def test_example_without_results_fails(open_session):
    session = open_session({"a.py": "def present(): pass\n"})
    session.run(add_result_checks("print(grep('present'))"))
    assert "grep found nothing" in session.run_failing(add_result_checks("print(grep('absent'))"))


def test_relative_links_resolve():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []


if __name__ == "__main__":
    REFERENCE_PAGE.write_text(generate_reference_page())
