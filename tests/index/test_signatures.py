"""The properties of normalization that the query planner relies on."""

import re
import sys

from rlm_tools.index.signatures import SEPARATOR, fold_case, normalize_text

ALL_CHARACTERS = "".join(map(chr, range(sys.maxunicode + 1)))


def test_characters_that_are_equal_ignoring_case_fold_to_the_same_text():
    cased_characters = "".join(character for character in ALL_CHARACTERS if character.lower() != character.upper())
    for character in cased_characters:
        equal_characters = re.findall(f"(?i){re.escape(character)}", cased_characters)
        assert set(map(fold_case, equal_characters)) == {fold_case(character)}, character


def test_every_non_word_character_becomes_a_separator():
    assert set(normalize_text(re.sub(r"\w+", "", ALL_CHARACTERS))) == {SEPARATOR}
