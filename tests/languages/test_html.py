import re

import pytest

from tests.support.markers import parse_reference_markers
from tests.support.symbol_queries import find_locations, find_reference_rows

FILES = {
    "models.py": "class Order:\n    def save(self): ...\n    def total(self): ...\n    def unused_method(self): ...\n",
    "list.ts": "class List {\n  isReady() {}\n}\nnew List()\n",
    "list.html": '<p\n  *ngIf="isReady()"></p>\n',
    "app.js": "function openMenu() {}\nsave() // => page.save\n",
    "page.html": """\
<script src="app.js"></script>
<script src="{% static 'app.js' %}"></script>
<BODY ONLOAD="ready &amp;&amp; openMenu()"> // => app.openMenu
<a {% if a > b %}href="javascript:openMenu()"{% endif %}> // => app.openMenu
<a onclick="return save()"> // => page.save
<a onclick="save('{{ order.save }}')"> // => page.save Order.save:unparsed
<script type="text/template">function notCode() {}</script>
<script>
  function save() {
    {% if order.total %} // => Order.total:unparsed
    openMenu({{ order.total }}) // => app.openMenu Order.total:unparsed
    {% endif %}
  }
  // {{ hidden }}
  function unusedFunction() {}
</script>
""",
}
EXPECTED_ROWS = parse_reference_markers(FILES)


@pytest.fixture(scope="module")
def session(open_module_session):
    # In markup, a marker would be a possible reference itself.
    return open_module_session({path: re.sub(" // => .*", "", text) for path, text in FILES.items()})


@pytest.mark.parametrize("name", EXPECTED_ROWS)
def test_references_match_markers(session, name):
    assert find_reference_rows(session, name) == EXPECTED_ROWS[name]


def test_only_scripts_define_names(session):
    assert find_locations(session, "outline('page.html')") == ["page.html:15", "page.html:9"]
    assert "unparsed" not in session.evaluate_json("str(find_definition('unusedFunction'))")


def test_script_source_is_an_import(session):
    assert find_locations(session, "importers('app.js')") == ["page.html:1"]


def test_names_in_server_templates_are_not_unused(session):
    assert find_locations(session, "find_unused()") == ["models.py:1", "models.py:4", "page.html:15"]


def test_show_keeps_server_tags_in_comments(session):
    assert "{{ hidden }}" in session.evaluate_json("str(show('page.html'))")
