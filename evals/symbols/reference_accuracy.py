"""Score `find_references` against a compiler: python -m evals.symbols.reference_accuracy DIRECTORY ORACLE_FILE

A program in `oracles/` writes ORACLE_FILE, with one JSON object on each line and paths relative to DIRECTORY:

    {"method": ID, "name": NAME, "file": PATH, "line": LINE, "related": [ID, ...]}
    {"call": NAME, "file": PATH, "line": LINE, "targets": [ID, ...]}

LINE is the line of the name. Overloads share an ID. `related` lists the methods, inside or outside the project, that
this one overrides or implements; the inverse is implied. `targets` is empty if the compiler cannot resolve the call.

The sample consists of methods that are called and whose name is also called on an unrelated type. A row is right if a
call on its line resolves to the method. It is neutral if one resolves to a related method or is unresolved, or if the
oracle did not see its file. Any other row is wrong.
"""

import argparse
import asyncio
import json
import random
from collections import Counter, defaultdict
from pathlib import Path

from evals import driver

_SAMPLES_PER_NAME = 2


class Oracle:
    def __init__(self, path):
        records = [json.loads(line) for line in Path(path).read_text().splitlines()]
        self.files = {record["file"] for record in records}
        self.methods = {}
        self.related = defaultdict(set)
        self.calls = defaultdict(lambda: defaultdict(set))
        """By name and location, the targets of the calls there. None stands for an unresolved call."""
        for record in records:
            if "method" in record:
                self.methods.setdefault(record["method"], record)
                for other in record["related"]:
                    self.related[record["method"]].add(other)
                    self.related[other].add(record["method"])
            else:
                self.calls[record["call"]][record["file"], record["line"]].update(record["targets"] or [None])

    def sample_methods(self, count, seed):
        targets_by_name = {name: set().union(*calls.values()) for name, calls in self.calls.items()}
        candidates = []
        for method_id, method in sorted(self.methods.items()):
            targets = targets_by_name.get(method["name"], set())
            if method_id in targets and targets - self.related[method_id] - {method_id, None}:
                candidates.append(method)
        random.Random(seed).shuffle(candidates)
        name_counts = Counter()
        sample = []
        for method in candidates:
            name_counts[method["name"]] += 1
            if name_counts[method["name"]] <= _SAMPLES_PER_NAME:
                sample.append(method)
        return sample[:count]

    def classify_rows(self, method, rows):
        """Yield an outcome and a location for each row and for each right call that has no row."""
        method_id = method["method"]
        calls = self.calls[method["name"]]
        for file, line_number, is_certain in rows:
            targets = calls.get((file, line_number), set())
            certainty = "certain" if is_certain else "possible"
            if method_id in targets:
                yield f"right {certainty}", (file, line_number)
            elif None in targets or targets & self.related[method_id] or file not in self.files:
                yield f"neutral {certainty}", (file, line_number)
            else:
                yield f"wrong {certainty}", (file, line_number)
        locations = {(file, line_number) for file, line_number, _ in rows}
        for location, targets in calls.items():
            if method_id in targets and location not in locations:
                yield "missed", location


def format_percentage(count, total):
    return f"{count / total:.1%}" if total else "n/a"


async def main(arguments):
    oracle = Oracle(arguments.oracle_file)
    sample = oracle.sample_methods(arguments.count, arguments.seed)
    outcomes = defaultdict(list)
    settings = {"RLM_CACHE_DIR": arguments.cache} if arguments.cache else {}
    async with driver.start_server(**settings) as client:
        session = await driver.start_session(client, arguments.directory, max_output_chars=1_000_000)
        for method in sample:
            target = f"{method['file']}:{method['line']}"
            call = f"find_references({target!r}, kind='call')"
            try:
                rows = await session.evaluate_json(f"[(row.file, row.line_number, row.certain) for row in {call}]")
            except RuntimeError as error:
                print(error)
                rows = []
            for outcome, location in oracle.classify_rows(method, rows):
                outcomes[outcome].append((method["name"], target, *location))
    for outcome in ("missed", "wrong certain", "wrong possible", "right possible"):
        examples = outcomes[outcome]
        for name, target, file, line_number in random.Random(0).sample(examples, min(arguments.show, len(examples))):
            line = Path(arguments.directory, file).read_text(errors="replace").split("\n")[line_number - 1]
            print(f"{outcome}: {name} ({target}) at {file}:{line_number} {line.strip()[:120]}")
    counts = Counter({outcome: len(examples) for outcome, examples in outcomes.items()})
    right_count = counts["right certain"] + counts["right possible"]
    wrong_count = counts["wrong certain"] + counts["wrong possible"]
    judged_certain_count = counts["right certain"] + counts["wrong certain"]
    print(f"{len(sample)} methods, {dict(sorted(counts.items()))}")
    print(
        f"recall {format_percentage(right_count, right_count + counts['missed'])};",
        f"certain rows right {format_percentage(counts['right certain'], judged_certain_count)};",
        f"right calls certain {format_percentage(counts['right certain'], right_count + counts['missed'])};",
        f"all rows right {format_percentage(right_count, right_count + wrong_count)}",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory")
    parser.add_argument("oracle_file")
    parser.add_argument("--count", type=int, default=100, help="methods to sample")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--show", type=int, default=0, help="examples to print of each kind of difference")
    parser.add_argument("--cache", help="a cache directory to reuse between runs")
    asyncio.run(main(parser.parse_args()))
