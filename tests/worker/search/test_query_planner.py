import re

import pytest

from rlm_tools.worker.search.query_planner import MATCH_ALL, And, Or, plan_query
from rlm_tools.worker.search.regex_ast import parse_regex


@pytest.mark.parametrize(
    ("pattern", "expected_query"),
    [
        ("Hello", "hello"),
        ("(?i)hello.*world", And(("hello", "world"))),
        ("cat|dog", Or(("cat", "dog"))),
        ("gr[ae]y", Or(("gray", "grey"))),
        ("colou?r", Or(("color", "colour"))),
        (r"\bfoo\w+", " foo"),
        (r"\bXXX\b|^HACK", Or((" hack", " xxx "))),
        (r"\bid\b\(", " id "),
        (r"(?a)\bfoo\b", "foo"),
        (r"\Bfoo", "foo"),
        ("(?:abc)+", "abc"),
        ("abc|x", MATCH_ALL),
        ("(?:abc)*", MATCH_ALL),
        ("(?!abc)", MATCH_ALL),
    ],
)
def test_plan_requires_the_text_of_every_match(pattern, expected_query):
    assert plan_query(parse_regex(re.compile(pattern))) == expected_query
