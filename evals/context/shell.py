"""The shell commands of the raw and careful baselines."""

import re
import shlex

_C_FUNCTION = r"(?:\w[\w *]*[ *])?(\w+) ?\((?!.*;$)"
_JAVA_FUNCTION = r"(?!return|new|else|throw|if)(?:[\w<>\[\],.?@:*&]+ )+(\w+) ?\((?!.*;$)"
_JAVASCRIPT_FUNCTION = r"(?|.*function\*? (\w+)|(?<!\s)(?:export )?const (\w+).*= .*[(<]"
_JAVASCRIPT_FUNCTION += r"|(?:\w+ )*(?!if|for|while|switch)(\w+)[<(].*[{(<]$)"
# A regex for the first line of a function, by language.
_FUNCTION_PATTERNS = {
    "py": r"(?:async )?def (\w+)",
    "c": _C_FUNCTION,
    "cc": _JAVA_FUNCTION,
    "java": _JAVA_FUNCTION,
    "cs": _JAVA_FUNCTION,
    "ts": _JAVASCRIPT_FUNCTION,
    "js": _JAVASCRIPT_FUNCTION,
}
_KEYWORD_FUNCTION = r"[\w ()]*\b(?:defp?|fn|func?|function) (?:\(.*?\) )?(?:\w+[.:])*(\w+)"


def print_files(paths):
    return f"tail -vn+1 {shlex.join(sorted(paths))}"


def build_alternation(names):
    return "(" + "|".join(map(re.escape, sorted(names))) + ")"


class ShellCommands:
    """Each method returns a command line for the language with these `extensions`."""

    def __init__(self, extensions):
        self.language = extensions.split(",")[0]
        self.glob = f"*.{{{extensions}}}" if "," in extensions else f"*.{extensions}"
        self.rg = f"rg -g '{self.glob}'"
        self.indent_pattern = "" if self.language == "c" else r"\s*+"
        self.function_pattern = _FUNCTION_PATTERNS.get(self.language, _KEYWORD_FUNCTION)

    def grep_word(self, word):
        return f"{self.rg} -nw {shlex.quote(word)}"

    def rank_files_by_matches(self, word):
        return f"{self.rg} -cw {word} | sort -t: -k2,2nr -k1,1"

    def find_definition(self, name):
        header = self.function_pattern.replace(r"(\w+)", name + r"\b")
        return f"{self.rg} -nP '^{self.indent_pattern}{header}'"

    def list_definitions(self, arguments):
        class_pattern = "" if self.language in ("c", "go", "rs") else r"|[\w ]*?\b(?:class|interface) ([\w$]+)"
        return f"rg -Por '$1' '^{self.indent_pattern}(?|{self.function_pattern}{class_pattern}).*' {arguments}"

    def run_perl_by_function(self, action):
        """Run `action` on each line, with $f set to its outermost enclosing function and $s to that function's line."""
        enter_function = rf"($f,$i,$s)=($2,length$1,$.) if !$f && /^({self.indent_pattern}){self.function_pattern}/"
        return rf"""perl -lne '$f="" if /^\s{{0,$i}}\w++(?!:)/; {enter_function}; {action}'"""

    def find_longest_function(self):
        track_longest = r"($m,$b)=($.-$s,$f) if $f && /\S/ && !/^\s*[\/*#@]/ && $.-$s>$m"
        return self.run_perl_by_function(track_longest + '; if(eof){print "$ARGV $. $b"; $m=$b=$f=""; close ARGV}')

    def find_callers(self, names, file_list_command=None):
        action = 'print $p{$ARGV}++ ? $f : "$ARGV $f"'
        action += rf" if $f && /\b{build_alternation(names)} ?[(<]/ && $1 ne $f && !$p{{$ARGV,$f}}++"
        file_list_command = file_list_command or f"{self.rg} -lw {shlex.quote(build_alternation(names))}"
        return f"{file_list_command} | xargs {self.run_perl_by_function(action)}"

    def find_subclasses(self, names):
        return rf"{self.rg} -UIor '$1' '\b(?:class|interface) ([\w$]+)[^{{:]*?\W{build_alternation(names)}\b'"

    def find_importers(self, stem):
        patterns = {"py": rf"^\s*(from|import) .*\b{stem}\b|^\s+{stem},$", "java": rf"^import .*\.{stem};"}
        pattern = patterns.get(self.language, rf'(from|import|include|require).*\b{stem}(\.\w+)?["\x27]')
        return f"{self.rg} -l '{pattern}'"
