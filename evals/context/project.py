"""The oracle's model of a whole project, and the rules that select the subjects of the questions."""

import contextlib
import posixpath
import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from evals import driver
from evals.context import oracle

# The extensions of each language.
LANGUAGES = "py ts,tsx js,jsx,mjs c,h cc,cpp,h,hpp go rs java kt swift cs rb php scala lua ex,exs"
TEST_PATH_PATTERN = "[tT]est|spec/"
SAMPLED_RANKS = (1, 5, 25)
MAX_INHERITANCE_DEPTH = 20


def is_compound(name):
    """Return whether `name` has two or more words, and so is rarely prose or a built-in."""
    return bool(re.search(r"[a-z](?:_[a-z]|[A-Z])", name or ""))


def rank_by_count(counts):
    """Return the keys with a positive count, highest first."""
    return sorted((key for key, count in counts.items() if count > 0), key=lambda key: (-counts[key], key))


def sample_ranks(candidates):
    return [candidates[rank - 1] for rank in SAMPLED_RANKS if rank <= len(candidates)]


class Project:
    """The files of the project's most common language. `uses`, `calls` and `mentions` map names to (path, line)."""

    def __init__(self, root):
        self.root = Path(root).expanduser().resolve(strict=True)
        self.ripgrep = driver.build_ripgrep_command(self.root)
        paths = subprocess.check_output([*self.ripgrep, "--files"], cwd=self.root, text=True).splitlines()
        file_counts = Counter(path.rpartition(".")[2] for path in paths)
        self.extensions = max(
            LANGUAGES.split(), key=lambda language: sum(file_counts[extension] for extension in language.split(","))
        )
        self.files = {}
        self.definitions = defaultdict(list)
        self.uses = defaultdict(set)
        self.calls = defaultdict(set)
        self.mentions = defaultdict(set)
        self.subclasses = defaultdict(set)
        for path in sorted(paths):
            if path.rpartition(".")[2] in self.extensions.split(","):
                self._add_file(oracle.SourceFile(path, (self.root / path).read_text("utf-8-sig", "replace")))
        self.source_paths = [path for path in self.files if not re.search(TEST_PATH_PATTERN + r"|\.d\.ts$", path)]
        if not self.source_paths:
            raise ValueError(f"{root} has no source files with these extensions: {LANGUAGES}.")

    def _add_file(self, source):
        if self.extensions == "py":
            with contextlib.suppress(SyntaxError):  # Test fixtures can be invalid on purpose.
                oracle.analyze_python(source)
        else:
            oracle.analyze_tokens(source)
        self.files[source.path] = source
        for occurrences, locations in (
            (source.uses, self.uses),
            (source.calls, self.calls),
            (source.mentions, self.mentions),
        ):
            for name, line_number in occurrences:
                locations[name].add((source.path, line_number))
        for definition in source.definitions:
            self.definitions[definition.name].append(definition)
            for base in definition.bases or ():
                self.subclasses[base].add(definition.name)

    def get_lines(self, path):
        return self.files[path].text.removesuffix("\n").split("\n")

    def grep_word(self, word, paths):
        regex = re.compile(rf"\b{re.escape(word)}\b")
        return [
            f"{path}:{line_number}:{line}"
            for path in paths
            for line_number, line in enumerate(self.get_lines(path), 1)
            if regex.search(line)
        ]

    def count_matching_lines(self, word):
        """Return the number of lines that contain `word`, for each file that has any."""
        paths = [path for path, source in self.files.items() if word in source.text]
        return +Counter({path: len(self.grep_word(word, [path])) for path in paths})

    def find_enclosing_functions(self, path, line_number):
        """Return the functions that contain the line, outermost first."""
        functions = [
            definition
            for definition in self.files[path].definitions
            if definition.is_function and definition.start_line <= line_number <= definition.end_line
        ]
        return sorted(functions, key=lambda function: function.start_line)

    def get_outline(self, path):
        """Return the definitions that are not local to a function."""
        return [
            definition
            for definition in self.files[path].definitions
            if self.find_enclosing_functions(path, definition.start_line)[:1] in ([], [definition])
        ]

    def find_longest_function(self, path):
        """Return the name of the file's longest function, or None if there is no function or a tie."""
        functions = [definition for definition in self.get_outline(path) if definition.is_function]
        max_length = max((function.end_line - function.start_line for function in functions), default=0)
        names = [function.name for function in functions if function.end_line - function.start_line == max_length]
        return names[0] if len(names) == 1 else None

    def find_callers(self, name):
        return {function for location in self.calls[name] for function in self.find_enclosing_functions(*location)[:1]}

    def find_inheritance_levels(self, name):
        """Return the names at each inheritance depth, from `name` down, or None if a base's name is ambiguous."""
        levels = [{name}]
        while subclasses := {subclass for base in levels[-1] for subclass in self.subclasses[base]}:
            is_ambiguous = any(len(self.definitions[base]) != 1 for base in levels[-1] if self.subclasses[base])
            if is_ambiguous or len(levels) > MAX_INHERITANCE_DEPTH:
                return None
            levels.append(subclasses)
        return levels

    def find_importers(self):
        """Map each file to its importers. An import resolves to a relative path, or else to a unique path suffix."""
        paths_by_suffix = defaultdict(set)
        for path in self.files:
            parts = f"{self.root.name}/{path}".split("/")
            for start in range(len(parts)):
                suffix = "/".join(parts[start:])
                paths_by_suffix[suffix].add(path)
                paths_by_suffix[posixpath.splitext(suffix)[0] if "/" in suffix else ""].add(path)
        importers = defaultdict(set)
        for path, source in self.files.items():
            for module in source.imports:
                targets = None
                if "." in module or path.endswith(".rb"):
                    relative_target = posixpath.join(self.root.name, posixpath.dirname(path), module)
                    targets = paths_by_suffix[posixpath.normpath(relative_target).removesuffix(".js")]
                targets = targets or paths_by_suffix[module]
                if len(targets) == 1:
                    importers[min(targets)].add(path)
        return importers

    def rank_identifiers(self):
        """Return the compound identifiers, by the number of source files that use them."""
        names = (name for path in self.source_paths for name in {name for name, _ in self.files[path].uses})
        return rank_by_count(Counter(name for name in names if is_compound(name) and "$" not in name))

    def rank_functions(self):
        """Return the source functions with a unique compound name, by the number of calls from source files."""
        source_paths = set(self.source_paths)
        call_counts = {}
        for name, definitions in self.definitions.items():
            if len(definitions) != 1 or not is_compound(name) or "$" in name:
                continue
            if definitions[0].is_function and definitions[0].file in source_paths:
                call_counts[name] = len([path for path, _ in self.calls[name] if path in source_paths])
        return rank_by_count(call_counts)

    def rank_files_by_size(self):
        return rank_by_count({path: len(self.files[path].text) for path in self.source_paths})
