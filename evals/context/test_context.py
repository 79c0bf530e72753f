"""RLM_EVAL_PROJECT_PATH=/path/to/project RLM_EVAL_JSON=out.json pytest evals -q -s. Both variables are optional."""

import asyncio
import json
import os
from pathlib import Path

import _pytest
import pytest

from evals.context import report
from evals.context.measure import GROUPS, measure_project
from evals.context.project import Project


@pytest.fixture(scope="module")
def cases():
    result = asyncio.run(measure_project(Project(os.environ.get("RLM_EVAL_PROJECT_PATH") or _pytest.__path__[0])))
    print("\n" + report.format_table(result))
    if output_path := os.environ.get("RLM_EVAL_JSON"):
        Path(output_path).write_text(json.dumps(result, indent=1))
    return [case for group in result["groups"].values() for case in group]


@pytest.mark.parametrize("kind", [generator.__name__ for group in GROUPS.values() for generator in group])
def test_answers_are_complete_and_correct(cases, kind):
    answers = {case["question"]: case["rlm-tools"] for case in cases if case["kind"] == kind}
    if not answers:
        pytest.skip(f"The oracle found no subject for {kind}.")
    errors = {question: answer["missing_facts"] + answer["false_claims"] for question, answer in answers.items()}
    assert {question: error_list for question, error_list in errors.items() if error_list} == {}
