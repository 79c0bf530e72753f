"""The six scenarios. Each is a generator of cases."""

import posixpath
import shlex
from collections import Counter

from evals.context.case import (
    IS_CLASS_OR_FUNCTION,
    Case,
    list_call_locations,
    list_caller_facts,
    list_row_locations,
    print_by_file,
)
from evals.context.facts import Fact
from evals.context.project import rank_by_count
from evals.context.shell import print_files

FUNCTION_ROWS = "(r for r in outline(f, 4) if r.kind in ('function', 'method'))"
LENGTH_KEY = "key=lambda r: r.end_line - r.line_number"


def grep_across_the_app(project, shell):
    word = project.rank_identifiers()[0]
    counts = project.count_matching_lines(word)
    facts = [Fact((counts.total(), len(counts)), project.grep_word(word, counts))]
    facts += [Fact((path, counts[path]), project.grep_word(word, [path])) for path in rank_by_count(counts)[:5]]
    yield Case(
        question=f"How many lines in how many files contain {word}, and how many in each of the top five files?",
        facts=facts,
        code=f"c = Counter(r.file for r in grep(r'\\b{word}\\b', {shell.glob!r}))\n"
        "print(c.total(), len(c))\nfor top in c.most_common(5): print(*top)",
        raw_commands=[shell.grep_word(word)],
        careful_commands=[shell.rank_files_by_matches(word) + " | awk -F: 'NR<6; {n+=$2} END{print n, NR}'"],
    )


def read_ten_large_files(project, shell):
    paths = project.rank_files_by_size()[:10]
    facts = []
    for path in paths:
        words = (path, len(project.get_lines(path)), project.find_longest_function(path))
        facts.append(Fact(tuple(filter(None, words)), [project.files[path].text]))
    yield Case(
        question="How many lines has each of the ten largest source files, and which is its longest function?",
        facts=facts,
        code=f"for f in {paths}:\n"
        f" print(f, read_file(f)[:-1].count('\\n') + 1, max({FUNCTION_ROWS}, {LENGTH_KEY}, default={{}}).get('name'))",
        raw_commands=[print_files(paths)],
        careful_commands=[f"{shell.find_longest_function()} {shlex.join(paths)}"],
    )


def multi_step_exploration(project, shell):
    for word in project.rank_functions():
        path = rank_by_count(project.count_matching_lines(word))[0]
        name = project.find_longest_function(path)
        if name is None:
            continue
        yield Case(
            question=f"Which file mentions {word} most, which is its longest function, and which files mention that?",
            facts=[Fact((answer,)) for answer in (path, name, *project.count_matching_lines(name))],
            code=f"files = lambda w: Counter(r.file for r in grep(rf'\\b{{w}}\\b', {shell.glob!r}))\n"
            f"f = files({word!r}).most_common(1)[0][0]\n"
            f"name = max({FUNCTION_ROWS}, {LENGTH_KEY}).name\nprint(f, name, *files(name))",
            raw_commands=[shell.grep_word(word), print_files([path]), shell.grep_word(name)],
            careful_commands=[
                f"{shell.rank_files_by_matches(word)} | head -1 | cut -d: -f1 | xargs {shell.find_longest_function()}",
                f"{shell.rg} -lw {name}",
            ],
        )
        return


def grep_then_read(project, shell):
    for name in project.rank_functions()[:1]:
        paths = rank_by_count(project.count_matching_lines(name))[:10]
        yield Case(
            question=f"In the ten files that mention {name} most, which functions call it?",
            facts=list_caller_facts(project, [name], paths),
            code=f"c = Counter(r.file for r in grep(r'\\b{name}\\b', {shell.glob!r}))\n"
            + print_by_file(f"find_callers({name!r}, [f for f, _ in c.most_common(10)])", "name"),
            raw_commands=[shell.grep_word(name), print_files(paths)],
            careful_commands=[shell.find_callers([name], f"{shell.rank_files_by_matches(name)} | head | cut -d: -f1")],
            claims_expression=list_call_locations("R"),
            valid_claims=project.mentions[name],
        )


def find_all_usages(project, shell):
    for name in project.rank_functions()[:1]:
        yield Case(
            question=f"On which lines of which files does code use {name}?",
            facts=[Fact(location) for location in project.uses[name]],
            code=print_by_file(f"find_references({name!r}, {shell.glob!r})", "line_number"),
            raw_commands=[shell.grep_word(name)],
            careful_commands=[shell.grep_word(name) + " --heading | cut -d: -f1"],
            claims_expression=list_row_locations("R"),
            valid_claims=project.mentions[name],
        )


def understand_a_module(project, shell):
    file_counts = Counter(map(posixpath.dirname, project.source_paths))
    large_directories = {directory: count for directory, count in file_counts.items() if count >= 5}
    directories = rank_by_count(large_directories or file_counts)
    directory = directories[len(directories) // 2]
    paths = [path for path in project.files if posixpath.dirname(path) == directory]
    glob = f"{directory or '.'}/{shell.glob}"
    directory_argument = shlex.quote(directory) if directory else ""
    yield Case(
        question=f"Which classes and functions does each file in {directory or '.'}/ define?",
        facts=[Fact((path, definition.name)) for path in paths for definition in project.get_outline(path)],
        code=print_by_file(f"[r for r in outline({glob!r}, 4) if {IS_CLASS_OR_FUNCTION}]", "name"),
        raw_commands=[print_files(paths)],
        careful_commands=[shell.list_definitions(f"--heading -d1 -g '{shell.glob}' {directory_argument}")],
    )


SCENARIOS = [
    grep_across_the_app,
    read_ten_large_files,
    multi_step_exploration,
    grep_then_read,
    find_all_usages,
    understand_a_module,
]
