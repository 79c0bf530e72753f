"""Reports the calls and characters of finished runs: python -m evals.live.report RUN_DIRECTORY...

Characters are the tool list once, plus each call's tool name, JSON arguments and reply. Answers are not counted.
"""

import argparse
import json
import random
import statistics
from collections import Counter, defaultdict
from pathlib import Path


class RunLog:
    def __init__(self, directory):
        header, *entries = map(json.loads, (directory / "log.jsonl").read_text(encoding="utf-8").splitlines())
        self.name = directory.name
        self.arm = header["arm"]
        self.is_frugal = header["is_frugal"]
        self.answers = {entry["question"]: entry["answer"] for entry in entries if "answer" in entry}
        self.calls = [entry for entry in entries if "tool" in entry]
        self.chars_by_question = Counter()
        for call in self.calls:
            request = call["tool"] + json.dumps(call["arguments"], ensure_ascii=False)
            self.chars_by_question[call["question"]] += len(request) + len(call["reply"])
        self.total_chars = len(header["tool_list"]) + self.chars_by_question.total()


def print_totals(runs):
    for run in runs:
        print(f"{run.name}: {len(run.answers)} answers, {len(run.calls)} calls, {run.total_chars:,} characters")
    for is_frugal in (False, True):
        totals = defaultdict(list)
        for run in runs:
            if run.is_frugal == is_frugal:
                totals[run.arm].append((run.total_chars, len(run.calls)))
        if len(totals) == 2:
            server, shell = (list(map(statistics.mean, zip(*totals[arm], strict=True))) for arm in ("server", "shell"))
            print(
                f"{'Told' if is_frugal else 'Not told'} that characters cost money: the server arm used",
                f"{server[0] / shell[0]:.0%} of the shell's characters and {server[1] / shell[1]:.0%} of its calls",
            )


def print_questions(runs):
    """Print characters/calls for each question and run."""
    print(" " * 14, *(f"{run.name[-14:]:>14}" for run in runs))
    for question_id in runs[0].answers:
        call_counts = [sum(call["question"] == question_id for call in run.calls) for run in runs]
        cells = (f"{run.chars_by_question[question_id]}/{count}" for run, count in zip(runs, call_counts, strict=True))
        print(f"{question_id:14}", *(f"{cell:>14}" for cell in cells))


def print_grading_sheet(runs, question_file):
    """Print each question's expected facts and its answers under labels that do not reveal the arm."""
    for question in map(json.loads, question_file.read_text(encoding="utf-8").splitlines()):
        print(f"## {question['id']}: {question['question']}")
        print(*(f"Fact {number}: {fact}" for number, fact in enumerate(question["facts"], 1)), sep="\n")
        for label, run in label_runs(runs, question["id"]).items():
            print(f"\nAnswer {label}: {run.answers.get(question['id'], '')}")
        print()


def label_runs(runs, question_id):
    shuffled_runs = random.Random(question_id).sample(sorted(runs, key=lambda run: run.name), len(runs))
    return {chr(ord("A") + index): run for index, run in enumerate(shuffled_runs)}


def print_grades(runs, grade_file):
    scores = defaultdict(Counter)
    for grade in map(json.loads, grade_file.read_text(encoding="utf-8").splitlines()):
        run = label_runs(runs, grade["id"])[grade["answer"]]
        scores[run.name].update(facts=grade["facts"], errors=grade["errors"])
    for run in runs:
        print(f"{run.name}: {scores[run.name]['facts']} facts stated, {scores[run.name]['errors']} wrong claims")


def main(arguments):
    runs = list(map(RunLog, arguments.run_directories))
    if arguments.grading_sheet:
        print_grading_sheet(runs, arguments.grading_sheet)
    elif arguments.grades:
        print_grades(runs, arguments.grades)
    elif arguments.transcript:
        for call in (call for run in runs for call in run.calls):
            code = call["arguments"].get("code") or call["arguments"].get("command", "")
            print(f">>> {call['question']} {call['tool']} [{len(call['reply'])}]\n{code}\n<<<\n{call['reply']}")
    else:
        print_questions(runs)
        print_totals(runs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run_directories", type=Path, nargs="+")
    parser.add_argument("--transcript", action="store_true", help="print every request and reply")
    parser.add_argument(
        "--grading-sheet", type=Path, metavar="QUESTION_FILE", help="print the answers for a blind grader"
    )
    parser.add_argument("--grades", type=Path, help="sum a grader's JSON lines: id, answer (the label), facts, errors")
    main(parser.parse_args())
