import random
from collections import Counter

from rlm_tools.worker.ranking.term_matcher import TermMatcher

WORDS = ["tree", "radix", "tr", "street", "node", "nodes", "configuration", "confederation", "io", "utf8"]


def test_matcher_returns_exactly_the_word_runs_that_spell_a_term():
    rng = random.Random(7)
    for line_count in [0, 1, 20_000, *[60] * 40]:
        terms = sorted({"".join(rng.choices(WORDS, k=rng.randint(1, 3))) for _ in range(12)})
        lines = [rng.choices(WORDS, k=rng.randint(0, 6)) for _ in range(line_count)]
        styles = ["_".join, " ".join, lambda line: "-".join(line).upper(), lambda line: "".join(map(str.title, line))]
        text = "".join(rng.choice(styles)(line) + "\n" for line in lines)
        words = [(word, line_index) for line_index, line in enumerate(lines) for word in line]
        expected = Counter(
            (terms.index(run), line_index)
            for start, (_, line_index) in enumerate(words)
            for end in range(start + 1, min(start + 3, len(words)) + 1)
            if words[end - 1][1] == line_index and (run := "".join(word for word, _ in words[start:end])) in terms
        )
        matches = TermMatcher([[term] for term in terms]).find_matches(text.encode())
        assert Counter(zip(matches.terms.tolist(), matches.lines.tolist(), strict=True)) == expected
