"""`grep` beside ripgrep. Each query runs once, which includes building its rows and printing its summary."""

import os
import random
import re
import statistics
from collections import Counter
from typing import NamedTuple

from evals.benchmarks import table
from evals.benchmarks.target import ABSENT_WORD

# No literal, two letters, short words in capitals, and about a million matches on Linux.
WORST_CASE_PATTERNS = [
    r"[a-f]{8}[0-9]{4}",
    r"\b[A-Z]{2}\d[a-z]{3}\b",
    "qz",
    "XXX",
    r"\bXXX\b|\bHACK\b",
    "return",
    "struct",
]
PAGE_SIZE = 5000
MAX_COMPARED_LINES = 200_000


class Comparison(NamedTuple):
    pattern: str
    line_count: int
    seconds: float
    ripgrep_seconds: float
    difference: str  # Empty if both return the same lines or, above MAX_COMPARED_LINES, the same number of lines.

    @property
    def speedup(self):
        return self.ripgrep_seconds / self.seconds


async def run_benchmark(target, arguments):
    """grep beside ripgrep, on 24 generated queries for each seed and on the worst-case patterns."""
    target.print_scan_time()
    async with target.start_server() as client:
        session = await target.start_indexed_session(client, max_output_chars=1_000_000)
        listed_paths = set(await session.evaluate_list("glob_files('*')", PAGE_SIZE))

        table.print_header("Seed", "Speedup, geometric mean", "Median ms", "Lowest speedup", "Lines")
        all_comparisons = []
        for seed in arguments.seeds:
            patterns = generate_patterns(target, seed)
            target.load_index_into_page_cache()
            comparisons = [await _compare(target, session, pattern, listed_paths) for pattern in patterns]
            _print_summary(seed, comparisons)
            all_comparisons += comparisons
        _print_summary("All", all_comparisons)

        print()
        target.load_index_into_page_cache()
        table.print_header("Pattern", "Matches", "ms", "ripgrep ms", "Speedup", "Lines")
        for pattern in WORST_CASE_PATTERNS:
            comparison = await _compare(target, session, pattern, listed_paths)
            agreement = "same count" if comparison.line_count > MAX_COMPARED_LINES else "same"
            table.print_row(
                f"`{pattern}`",
                f"{comparison.line_count:,}",
                table.format_milliseconds(comparison.seconds),
                table.format_milliseconds(comparison.ripgrep_seconds),
                f"{comparison.speedup:.2f}",
                comparison.difference or agreement,
            )


def _print_summary(title, comparisons):
    slowest = min(comparisons, key=lambda comparison: comparison.speedup)
    differences = [f"`{result.pattern}`: {result.difference}" for result in comparisons if result.difference]
    table.print_row(
        title,
        table.format_number(statistics.geometric_mean(comparison.speedup for comparison in comparisons)),
        table.format_milliseconds(statistics.median(comparison.seconds for comparison in comparisons)),
        f"{slowest.speedup:.1f} for `{slowest.pattern}` ({slowest.line_count:,} matches)",
        "; ".join(differences) or "same",
    )


def generate_patterns(target, seed):
    """Return 24 patterns made from the project's identifiers, selected by the number of sampled files that use them."""
    rng = random.Random(seed)
    file_counts = Counter()
    word_pairs = set()
    for text in target.read_sample(seed):
        file_counts.update(sorted(set(re.findall(r"\b[A-Za-z][a-z]+(?:_[a-z]+|[A-Z][a-z]+)+\b", text))))
        word_pairs.update(re.findall(r"\b([a-z_]{6,})\b[ (,*]+[^\n]*?\b([a-z_]{6,})\b", text))
    words = [word for word, _ in file_counts.most_common()]
    common_words = words[:40]
    medium_words = words[40:600]
    rare_words = words[600:]
    if len(rare_words) < 4:
        raise ValueError(f"The sample of {target.root} has {len(words)} compound identifiers; at least 604 are needed.")
    return [
        *rng.sample(rare_words, 4),
        *rng.sample(medium_words, 3),
        *rng.sample(common_words, 3),
        *(rf"\b{word}\(" for word in rng.sample(medium_words, 2)),
        *(f"(?i){word.upper()}" for word in rng.sample(medium_words, 1) + rng.sample(rare_words, 2)),
        "|".join(rng.sample(rare_words, 3)),
        "|".join(rng.sample(medium_words, 2)),
        rf"^\s*{rng.choice(medium_words)}",
        rf"{rng.choice(medium_words)}.*[;:{{]$",
        *(f"{first}.*{second}" for first, second in rng.sample(sorted(word_pairs), 3)),
        ABSENT_WORD,
        r"zebra\w+quux",
    ]


async def _compare(target, session, pattern, listed_paths):
    ripgrep = target.time_command([*target.ripgrep, "-n", "-0", "-e", pattern])
    seconds = await session.time_execution(f"rows = grep({pattern!r}); rows")
    # If a rule ignores the whole root, ripgrep has to drop all rules, so it also reads files that are not listed.
    expected_lines = {
        (path, int(line_number))
        for raw_path, line_number in re.findall(rb"(?m)^([^\0\n]+)\0(\d+):", ripgrep.stdout)
        if (path := os.fsdecode(raw_path)) in listed_paths
    }
    line_count = await session.evaluate_json("len(rows)")
    difference = ""
    if line_count <= MAX_COMPARED_LINES:
        lines = set(map(tuple, await session.evaluate_list("[(row.file, row.line_number) for row in rows]", PAGE_SIZE)))
        if lines != expected_lines:
            difference = f"{len(lines - expected_lines)} only in grep, {len(expected_lines - lines)} only in ripgrep"
    elif line_count != len(expected_lines):
        difference = f"ripgrep has {len(expected_lines):,}"
    await session.execute("del rows")
    return Comparison(pattern, line_count, seconds, ripgrep.seconds, difference)
