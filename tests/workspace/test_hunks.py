import difflib
import random

from rlm_tools.workspace import hunks


def test_line_changes_agree_with_difflib():
    rng = random.Random(3)
    for _ in range(300):
        old_lines = [f"-- {index}\n" for index in range(rng.randint(0, 20))]
        new_lines = [line for line in old_lines if rng.random() < 0.8]
        for index in range(rng.randint(0, 4)):
            new_lines.insert(rng.randint(0, len(new_lines)), f"++ {index}\n")
        changes = hunks.parse_line_changes("".join(difflib.unified_diff(old_lines, new_lines, n=rng.choice([0, 3]))))
        assert changes == [
            (range(old_start + 1, old_stop + 1), range(new_start + 1, new_stop + 1))
            for tag, old_start, old_stop, new_start, new_stop in difflib.SequenceMatcher(
                None, old_lines, new_lines
            ).get_opcodes()
            if tag != "equal"
        ]
        for line_number, line in enumerate(new_lines, 1):
            if line in old_lines:
                mapped_lines = hunks.map_to_old_lines(changes, range(line_number, line_number + 1))
                assert list(mapped_lines) == [old_lines.index(line) + 1]
