"""Run each approach on each case, and count the characters of the requests and replies."""

import json
import os
import shlex
import subprocess

from evals import driver
from evals.context.everyday import EVERYDAY_QUESTIONS
from evals.context.facts import find_false_claims, find_missing_facts
from evals.context.scenarios import SCENARIOS
from evals.context.shell import ShellCommands

GROUPS = {"six scenarios": SCENARIOS, "everyday": EVERYDAY_QUESTIONS}
CLAIMS_PER_REPLY = 50


async def measure_project(project):
    shell = ShellCommands(project.extensions)
    async with driver.start_server() as client:
        schemas = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}
            for tool in (await client.list_tools()).tools
        ]
        return {
            "project": project.root.name,
            "files": f"{len(project.files)} {shell.glob}",
            "schema_chars": len(json.dumps(schemas, separators=(",", ":"))) + len(client.instructions or ""),
            "groups": {
                title: await _measure_group(client, project, shell, generators) for title, generators in GROUPS.items()
            },
        }


async def _measure_group(client, project, shell, generators):
    """Answer the cases in one new session. The first case's code is an argument of `rlm_start`."""
    session = None
    results = []
    for generate_cases in generators:
        for case in generate_cases(project, shell):
            if not case.facts:
                continue
            if session is None:
                session = await driver.start_session(client, project.root, code=case.code)
                reply = session.start_reply
            else:
                reply = await session.execute(case.code)
            results.append(
                {
                    "kind": generate_cases.__name__,
                    "question": case.question,
                    "raw": run_baseline(project, case, case.raw_commands),
                    "careful": run_baseline(project, case, case.careful_commands),
                    "rlm-tools": await _complete_answer(project, case, session, reply),
                }
            )
    return results


def run_baseline(project, case, commands):
    # The flags that make ripgrep select the same files as the server are not counted.
    prelude = f'rg() {{ {shlex.join(project.ripgrep)} --sort=path "$@"; }}; '
    replies = []
    for command in commands:
        process = subprocess.run(
            ["bash", "-c", prelude + command],
            cwd=project.root,
            env=os.environ | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if process.stderr:
            raise RuntimeError(f"The baseline command {command!r} failed: {process.stderr}")
        replies.append(process.stdout)
    return _summarize_answer(project, case, commands, replies)


async def _complete_answer(project, case, session, first_reply):
    """Call `more()` while facts are missing and the last reply offers it, then check the result's claims."""
    requests = [case.code]
    replies = [first_reply]
    while "more()" in replies[-1] and find_missing_facts(case.facts, "\n".join(replies), project.files):
        requests.append("more()")
        replies.append(await session.execute("more()"))
    claims = await session.evaluate_list(case.claims_expression, CLAIMS_PER_REPLY)
    false_claims = find_false_claims(claims, case.valid_claims)
    return _summarize_answer(project, case, requests, replies) | {"false_claims": false_claims}


def _summarize_answer(project, case, requests, replies):
    return {
        "requests": requests,
        "reply_chars": sum(map(len, replies)),
        "missing_facts": sorted(find_missing_facts(case.facts, "\n".join(replies), project.files), key=str),
    }
