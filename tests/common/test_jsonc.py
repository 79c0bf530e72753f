import json

import pytest

from rlm_tools.common.jsonc import blank_comments, parse_jsonc


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{"url": "http://a/*b*/", /* c */ "d": [1, 2, // e\r\n],}', {"url": "http://a/*b*/", "d": [1, 2]}),
        ('["a\\"//", ",]"]', ['a"//', ",]"]),
        (" // only a comment\n", {}),
    ],
)
def test_comments_and_trailing_commas_are_ignored_outside_strings(text, expected):
    assert parse_jsonc(text) == expected
    assert [len(line) for line in blank_comments(text).split("\n")] == [len(line) for line in text.split("\n")]


@pytest.mark.parametrize("text", ["[,]", "{ /* a */ ,}", "[1,,]", "{} /* unterminated", '["unterminated]'])
def test_invalid_jsonc_raises(text):
    with pytest.raises(json.JSONDecodeError):
        parse_jsonc(text)
