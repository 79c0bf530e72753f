import itertools
import random

import numpy as np

from rlm_tools.worker.search.line_extraction import extract_lines


def test_extracted_lines_agree_with_splitting():
    rng = random.Random(12)
    for match_count in [None, 1, 5, 2000] * 25:
        line_lengths = rng.choice([[0], [0, 0, 1, 62, 63, 64], [5, 30, 500]])
        texts = [[b"x" * rng.choice(line_lengths) for _ in range(rng.choice([0, 1, 200]))] for _ in range(8)] + [[b"x"]]
        lines = [(index, number, line) for index, text in enumerate(texts) for number, line in enumerate(text)]
        line_index_by_offset = [index for index, (_, _, line) in enumerate(lines) for _ in range(len(line) + 1)]
        buffer = b"".join(line + b"\n" for _, _, line in lines)
        text_offsets = np.array([0, *itertools.accumulate(sum(map(len, text)) + len(text) for text in texts[:-1])])
        match_ends = None
        if match_count:
            match_ends = np.sort(rng.choices(range(1, len(buffer) + 1), k=match_count))
            lines = [lines[index] for index in sorted({line_index_by_offset[end - 1] for end in match_ends})]
        text, text_indexes, preceding_line_counts = extract_lines(buffer, text_offsets, match_ends)
        assert list(zip(text_indexes, preceding_line_counts, text.split(b"\n"), strict=True)) == lines
