"""Score the functions that `search` returns for bug reports.

    python -m evals.ranking.function_accuracy REPORTS CLONES DUMPS

REPORTS has one JSON object per line: `id`, `repo` ("owner/name"), `base_commit`, `query` and `functions`, which maps
each file to the qualified names that the fix changed. CLONES has a disposable git clone for each repository, called
`name`; each report's commit is checked out in it by force. DUMPS keeps each report's rows, so a second run only fits
and scores.

Acc@10 counts a report if every changed function is among the first ten rows. Names that are not Python functions at
`base_commit` are dropped, as are reports with none left. "Left out" reorders the 200 best rows of each report with
weights that are fitted, starting from zero, on the other projects alone.
"""

import argparse
import ast
import asyncio
import collections
import json
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evals import driver
from evals.ranking.file_accuracy import compute_ndcg, read_json_lines
from rlm_tools.worker.ranking.passage_scorer import FIXED_SIGNALS, REPORT_WEIGHTS, compute_report_logits

SIGNAL_NAMES = list(REPORT_WEIGHTS)
FITTED_NAMES = [name for name in SIGNAL_NAMES if name not in FIXED_SIGNALS]
L2_PENALTY = 1.0
MAX_NEWTON_STEPS = 30


class Sample(NamedTuple):
    project: str
    functions: list[tuple[str, str]]
    """The file and name of each row."""
    signals: dict[str, np.ndarray]
    """Unweighted."""
    expected: set[tuple[str, str]]


def run_git(clone, *arguments):
    return subprocess.run(["git", "-C", clone, *arguments], check=True, capture_output=True, text=True).stdout


def iter_function_names(node, prefix=""):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + child.name
        is_scope = isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        yield from iter_function_names(child, f"{prefix}{child.name}." if is_scope else prefix)


def find_changed_functions(report, clone):
    functions = []
    for file, names in report["functions"].items():
        if file.endswith(".py") and (clone / file).is_file():
            defined_names = set(iter_function_names(ast.parse((clone / file).read_bytes())))
            functions += [(file, name) for name in names if name in defined_names]
    return functions


async def dump_rows(reports, clones_directory, dump_directory):
    reports_by_clone = collections.defaultdict(list)
    for report in reports:
        if not (dump_directory / f"{report['id']}.json").exists():
            reports_by_clone[clones_directory / report["repo"].partition("/")[2]].append(report)
    for clone, clone_reports in reports_by_clone.items():
        # In commit order, each checkout changes few files.
        clone_reports.sort(key=lambda report: int(run_git(clone, "show", "-s", "--format=%ct", report["base_commit"])))
        run_git(clone, "checkout", "-qf", clone_reports[0]["base_commit"])
        async with driver.start_server() as client:
            session = await driver.start_session(client, clone, max_output_chars=1_000_000)
            for report in clone_reports:
                run_git(clone, "checkout", "-qf", report["base_commit"])
                rows = await session.evaluate_json(f"search({report['query']!r}, k=200, explain=True)")
                dump = {"rows": rows, "expected": find_changed_functions(report, clone), "weights": REPORT_WEIGHTS}
                (dump_directory / f"{report['id']}.json").write_text(json.dumps(dump))


def load_sample(report, dump_directory):
    dump = json.loads((dump_directory / f"{report['id']}.json").read_text())
    rows = dump["rows"]
    # A report of a few words is ranked as a short query, so its rows have no such signals and keep their order.
    signals = {
        name: np.array([row["signals"].get(name, 0) for row in rows]) / dump["weights"][name] for name in SIGNAL_NAMES
    }
    functions = [(row["file"], row["name"]) for row in rows]
    return Sample(report["repo"], functions, signals, set(map(tuple, dump["expected"])))


def fit_weights(samples, names):
    """Maximize the softmax likelihood of the changed functions by Newton's method. FIXED_SIGNALS keep their weights."""
    fixed_weights = {name: REPORT_WEIGHTS[name] for name in FIXED_SIGNALS}
    samples = [sample for sample in samples if sample.expected & set(sample.functions)]
    features = np.concatenate([np.stack([sample.signals[name] for name in names], axis=1) for sample in samples])
    offsets = sum(
        weight * np.concatenate([sample.signals[name] for sample in samples]) for name, weight in fixed_weights.items()
    )
    labels = [np.array([function in sample.expected for function in sample.functions]) for sample in samples]
    targets = np.concatenate([is_expected / is_expected.sum() for is_expected in labels])
    row_counts = list(map(len, labels))
    starts = np.cumsum([0, *row_counts[:-1]])
    weights = np.zeros(len(names))
    for _ in range(MAX_NEWTON_STEPS):
        probabilities = np.exp(features @ weights + offsets)
        probabilities /= np.repeat(np.add.reduceat(probabilities, starts), row_counts)
        weighted_features = features * probabilities[:, None]
        means = np.add.reduceat(weighted_features, starts)
        gradient = features.T @ (targets - probabilities) - L2_PENALTY * weights
        hessian = weighted_features.T @ features - means.T @ means + L2_PENALTY * np.eye(len(names))
        step = np.linalg.solve(hessian, gradient)
        decrement = np.sqrt(step @ gradient / len(samples))
        weights += step / (1 + decrement)
        if decrement < 1e-3:
            break
    return dict(zip(names, weights.tolist(), strict=True)) | fixed_weights


def rank_left_out(samples, names):
    """Return the ten best functions of each sample, by weights that are fitted on the other projects."""
    weights_by_project = {
        project: fit_weights([sample for sample in samples if sample.project != project], names)
        for project in {sample.project for sample in samples}
    }
    rankings = []
    for sample in samples:
        files = [file for file, _ in sample.functions]
        logits = compute_report_logits(sample.signals, weights_by_project[sample.project], files)
        rankings.append([sample.functions[index] for index in np.argsort(-logits, kind="stable")[:10]])
    return rankings


def compute_accuracy(samples, rankings):
    return np.mean([sample.expected <= set(ranking) for sample, ranking in zip(samples, rankings, strict=True)])


def print_scores(samples):
    rankings = rank_left_out(samples, FITTED_NAMES)
    print(f"{'':28} {'reports':>7} {'Acc@10':>7} {'left out':>8} {'file NDCG@10':>12}")
    for project in [*sorted({sample.project for sample in samples}), "all"]:
        indexes = [index for index, sample in enumerate(samples) if project in (sample.project, "all")]
        selected = [samples[index] for index in indexes]
        accuracy = compute_accuracy(selected, [sample.functions[:10] for sample in selected])
        left_out_accuracy = compute_accuracy(selected, [rankings[index] for index in indexes])
        ndcg = np.mean(
            [
                compute_ndcg([file for file, _ in sample.functions[:10]], {file for file, _ in sample.expected})
                for sample in selected
            ]
        )
        print(f"{project:28} {len(selected):7} {accuracy:7.3f} {left_out_accuracy:8.3f} {ndcg:12.3f}")
    print("\nSignal, its weight fitted on all projects, and the change in left-out Acc@10 without it")
    weights = fit_weights(samples, FITTED_NAMES)
    for name in FITTED_NAMES:
        ablated_rankings = rank_left_out(samples, [other for other in FITTED_NAMES if other != name])
        change = compute_accuracy(samples, ablated_rankings) - compute_accuracy(samples, rankings)
        print(f"{name:16} {weights[name]:5.2f} {change:+.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reports", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("dumps", type=Path)
    arguments = parser.parse_args()
    all_reports = read_json_lines(arguments.reports)
    arguments.dumps.mkdir(parents=True, exist_ok=True)
    asyncio.run(dump_rows(all_reports, arguments.clones, arguments.dumps))
    all_samples = [load_sample(report, arguments.dumps) for report in all_reports]
    print_scores([sample for sample in all_samples if sample.expected])
