"""The signals that come from a file's path."""

import functools
import re
from typing import NamedTuple

import numpy as np

from rlm_tools.languages.registry import detect_language, is_code_file
from rlm_tools.worker.ranking.bm25 import TermCounts
from rlm_tools.worker.ranking.file_scorer import Signals
from rlm_tools.worker.ranking.frame_resolver import count_shared_suffix
from rlm_tools.worker.ranking.query import Query
from rlm_tools.worker.ranking.term_matcher import Float64Array
from rlm_tools.workspace.file_category import FileCategory, classify_file
from rlm_tools.workspace.file_list import FileList

_NON_CODE_CATEGORY = len(FileCategory)
_PRIORS = {
    FileCategory.SOURCE: 1.0,
    FileCategory.TEST: 0.4,
    FileCategory.DOCS: 0.4,
    FileCategory.GENERATED: 0.3,
    _NON_CODE_CATEGORY: 0.6,
}
_REQUESTED_CATEGORY_PRIOR = 1.2
_MAX_MENTIONS = 200
_MAX_PARTS_PER_MENTION = 12
_JAVASCRIPT_EXTENSIONS = (".js", ".cjs", ".mjs")


class _NameScores(NamedTuple):
    term_weights: Float64Array
    matched_fractions: Float64Array


class PathFeatures:
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths
        directories: dict[str, int] = {}
        self._directory_by_file = np.array(
            [directories.setdefault(path.rpartition("/")[0], len(directories)) for path in paths], int
        )
        stems = list(map(_get_stem, paths))
        self._directory_lines = _join_lines(list(directories))
        self._stem_lines = _join_lines(stems)
        self._stem_hashes = np.array(list(map(hash, stems)), np.int64)
        self._categories = np.array(list(map(_classify_path, paths)), np.int8)
        typescript_modules = {_get_module_key(path) for path in paths if path.endswith((".ts", ".tsx"))}
        for index, path in enumerate(paths):
            if path.endswith(_JAVASCRIPT_EXTENSIONS) and _get_module_key(path) in typescript_modules:
                self._categories[index] = FileCategory.GENERATED

    def compute_priors(self, query: Query) -> Float64Array:
        priors = _PRIORS | dict.fromkeys(query.requested_categories, _REQUESTED_CATEGORY_PRIOR)
        return np.array(list(priors.values()))[self._categories]

    def compute_signals(self, query: Query, idf: Float64Array) -> Signals:
        stem_scores = _score_names(query, self._stem_lines, idf)
        return {
            "file_name": stem_scores.term_weights * (0.3 + 0.7 * stem_scores.matched_fractions),
            "folder": _score_names(query, self._directory_lines, idf).term_weights[self._directory_by_file],
            "mention": self._score_mentions(query),
        }

    def _score_mentions(self, query: Query) -> Float64Array:
        """Score the files that a path, a link or an import in the query names. Equally good matches share the score."""
        scores = np.zeros(len(self.paths))
        find_files = functools.cache(lambda stem: np.flatnonzero(self._stem_hashes == hash(stem)).tolist())
        for parts in query.dotted_names[:_MAX_MENTIONS]:
            evidence_by_file = {}
            for index in range(max(len(parts) - _MAX_PARTS_PER_MENTION, 0), len(parts)):
                for file_index in find_files(parts[index]):
                    *directories, name = self.paths[file_index].split("/")
                    evidence = count_shared_suffix(directories, parts[:index])
                    if "." in name and name == ".".join(parts[index:]):
                        evidence += 1
                    if evidence:
                        evidence_by_file[file_index] = evidence
            max_evidence = max(evidence_by_file.values(), default=0)
            best_files = [file_index for file_index, evidence in evidence_by_file.items() if evidence == max_evidence]
            scores[best_files] = np.maximum(scores[best_files], 1 / max(len(best_files), 1))
        return scores


def _score_names(query: Query, name_lines: bytes, idf: Float64Array) -> _NameScores:
    matches = query.matcher.find_matches(name_lines)
    name_count = name_lines.count(b"\n")
    counts = TermCounts(matches.lines, matches.terms, name_count, len(idf))
    # The index cannot estimate the frequency of a very short word, but the names can.
    term_weights = counts.sum_weights(idf + query.compute_idf(counts.document_frequencies, name_count))
    return _NameScores(term_weights, np.bincount(matches.lines, matches.line_fractions, name_count).clip(max=1))


def _join_lines(names: list[str]) -> bytes:
    return "".join(name.replace("\n", " ") + "\n" for name in names).encode(errors="replace")


def _classify_path(path: str) -> int:
    category = classify_file(path)
    if category == FileCategory.SOURCE and (not is_code_file(path) or detect_language(path) in ("HTML", "Template")):
        return _NON_CODE_CATEGORY
    return category


def _get_module_key(path: str) -> str:
    """Return what the paths of a TypeScript file and of its compiled output have in common."""
    return re.sub(r"(?<![^/])(?:src|lib|build|out|cjs|esm)/", "", path).rpartition(".")[0]


def _get_stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name


_cached_features = PathFeatures([])


def get_path_features(file_list: FileList) -> PathFeatures:
    """An edit creates a new file list, but seldom changes its paths."""
    global _cached_features
    if _cached_features.paths is not file_list.paths and _cached_features.paths != file_list.paths:
        _cached_features = PathFeatures(file_list.paths)
    return _cached_features
