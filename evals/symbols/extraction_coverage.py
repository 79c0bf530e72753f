"""Check a language's handlers on real code: python -m evals.symbols.extraction_coverage DIRECTORY 'GLOB'

Lists handler exceptions, the identifiers that became neither a definition nor a reference, grouped by their parent
node, and the definitions that the language's prefilter would hide.
"""

import argparse
import random
import re
import sys
import time
import traceback
from collections import defaultdict
from pathlib import Path

from ast_grep_py import SgRoot

from rlm_tools.languages.names import build_word_pattern
from rlm_tools.languages.registry import has_parser, load_language
from rlm_tools.parser.extraction import extract_parse_result


def find_problems(path, text, result):
    """Yield a description and a line number for each identifier that `result` lacks."""
    language = load_language(path)
    lines = text.split("\n")
    recorded = {(definition.name, definition.line_number) for definition in result.definitions}
    for name, line_number in recorded if language.definition_prefilter else ():
        pattern = language.definition_prefilter.replace("NAME", f"(?:{build_word_pattern([name])})")
        if name in lines[line_number - 1] and not re.search(pattern, lines[line_number - 1][:400]):
            yield "hidden by definition_prefilter", line_number
    for name, references in result.references.decode_groups().items():
        recorded.update((name, reference.line_number) for reference in references)
    recorded |= {(name.strip("$@?!="), line_number) for name, line_number in recorded}
    if language.grammar and max(map(len, lines)) < 2000:
        for node in SgRoot(text, language.grammar).root().find_all(regex=r"^[$@]?\w+[?!]?$"):
            if node.is_named_leaf() and re.search("identifier|^name$|^constant$|^variable$", node.kind()):
                line_number = node.range().start.line + 1
                if (node.text().strip("$@?!"), line_number) not in recorded:
                    yield f"{node.kind()} in {node.parent().kind()}", line_number


def main(arguments):
    sys.setrecursionlimit(20_000)
    paths = sorted(path for path in Path(arguments.directory).rglob(arguments.glob) if path.is_file())
    paths = random.Random(0).sample(paths, min(arguments.count, len(paths)))
    problems = defaultdict(list)
    total_chars = cpu_seconds = error_count = 0
    for path in paths:
        relative_path = path.relative_to(arguments.directory).as_posix()
        if not has_parser(relative_path):
            continue
        text = path.read_text(errors="replace")
        start_time = time.process_time()
        try:
            result = extract_parse_result(relative_path, text)
        except Exception:
            problems[traceback.format_exc(limit=-2)].append(relative_path)
            continue
        cpu_seconds += time.process_time() - start_time
        total_chars += len(text)
        lines = text.split("\n")
        error_count += bool(result.error_lines)
        syntax_errors = [("syntax error", line_number) for line_number in result.error_lines[:1]]
        for description, line_number in [*syntax_errors, *find_problems(relative_path, text, result)]:
            problems[description].append(f"{relative_path}:{line_number} {lines[line_number - 1].strip()[:100]}")
    for description, examples in sorted(problems.items(), key=lambda item: -len(item[1])):
        print(len(examples), description, *examples[: arguments.show], sep="\n    ")
    print(
        f"{len(paths)} files, {error_count} with syntax errors, {total_chars / cpu_seconds / 1e6:.2f} MB a CPU second"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("glob")
    parser.add_argument("--count", type=int, default=200, help="files to sample")
    parser.add_argument("--show", type=int, default=2, help="examples to print of each problem")
    main(parser.parse_args())
