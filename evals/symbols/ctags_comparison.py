"""Compare `outline` with Universal Ctags: python -m evals.symbols.ctags_comparison DIRECTORY 'GLOB' [--show N]

Two definitions match if they have the same name and are at most three lines apart. Differences are listed by kind.
A sample of the outline is also looked up with `find_definition`, by qualified name.
"""

import argparse
import asyncio
import collections
import json
import random
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from evals import driver

# Kinds of tag that `outline` does not treat as definitions.
IGNORED_TAG_KINDS = {
    "package",
    "packageName",
    "namespace",
    "local",
    "label",
    "anonMember",
    "header",
    "alias",
    "library",
}
MAX_LINE_DISTANCE = 3
LOOKUP_SAMPLE_SIZE = 200


class Definition(NamedTuple):
    file: str
    name: str
    line_number: int
    kind: str

    @property
    def match_key(self):
        return self.file, re.sub(r"[\s$#`]", "", self.name).rpartition(".")[2]


def run_ctags(directory, paths):
    argv = [driver.find_program("ctags"), "--output-format=json", "--fields=+nK", "--extras=-{anonymous}", "-f-", "-L-"]
    output = subprocess.run(argv, cwd=directory, input="\n".join(paths).encode(), capture_output=True).stdout
    tags = map(json.loads, output.decode(errors="replace").splitlines())
    return [
        Definition(tag["path"], tag["name"], tag["line"], tag["kind"])
        for tag in tags
        if tag["kind"] not in IGNORED_TAG_KINDS
    ]


def convert_rows(rows):
    return [Definition(row["file"], row["name"], row["line_number"], row["kind"]) for row in rows]


def find_unmatched(definitions, candidates):
    candidate_lines = collections.defaultdict(list)
    for candidate in candidates:
        candidate_lines[candidate.match_key].append(candidate.line_number)
    return [
        definition
        for definition in definitions
        if all(abs(definition.line_number - line) > MAX_LINE_DISTANCE for line in candidate_lines[definition.match_key])
    ]


def print_differences(title, definitions, directory, example_count):
    definitions_by_kind = collections.defaultdict(list)
    for definition in definitions:
        definitions_by_kind[definition.kind].append(definition)
    for kind, group in sorted(definitions_by_kind.items(), key=lambda item: -len(item[1])):
        print(f"  {title}, {kind}: {len(group)}")
        for example in random.Random(1).sample(group, min(example_count, len(group))):
            line = Path(directory, example.file).read_text(errors="replace").split("\n")[example.line_number - 1]
            print(f"      {example.file}:{example.line_number} {example.name[:30]} | {line.strip()[:80]}")


async def main(arguments):
    directory = arguments.directory
    async with driver.start_server() as client:
        session = await driver.start_session(client, directory, max_output_chars=1_000_000)
        paths = await session.evaluate_json(f"glob_files({arguments.glob!r})")
        rows = [row for path in paths for row in await session.evaluate_json(f"outline({path!r}, depth=99)")]
        rows = [row for row in rows if row["kind"] not in ("namespace", "declaration")]
        named_rows = [row for row in rows if row["kind"] not in ("impl", "extension")]
        sample = random.Random(1).sample(named_rows, min(LOOKUP_SAMPLE_SIZE, len(named_rows)))
        failed_lookups = [
            row
            for row in sample
            if row not in await session.evaluate_json(f"find_definition({row['qualified_name']!r})")
        ]

    outlined = convert_rows(rows)
    tagged = run_ctags(directory, paths)
    missed = find_unmatched(tagged, outlined)
    print(f"{len(paths)} files: ctags {len(tagged)}, outline {len(outlined)}, matched tags {len(tagged) - len(missed)}")
    print(f"find_definition finds {len(sample) - len(failed_lookups)} of {len(sample)}")
    print_differences("not found by name", convert_rows(failed_lookups), directory, arguments.show)
    print_differences("only in ctags", missed, directory, arguments.show)
    print_differences("only in outline", find_unmatched(outlined, tagged), directory, arguments.show)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("glob")
    parser.add_argument("--show", type=int, default=3, help="examples for each kind of difference")
    asyncio.run(main(parser.parse_args()))
