import asyncio
import json
import subprocess
import sys

from rlm_tools.server.sessions import recursive_query
from tests.support import harness
from tests.support.messages_api import build_error, build_message


def format_code_reply(source):
    return f"Let me look.\n```python\n{source}\n```"


def run_command(root, *options):
    command = [sys.executable, "-m", "rlm_tools", "run", "Where is x?", "--path", root, *options]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def test_child_session_has_own_sandbox_and_shares_budget(api, open_session, monkeypatch):
    monkeypatch.setenv("RLM_MAX_SESSIONS", "1")
    session = open_session({"a.py": "x = 1\n"})
    api.queue_replies(
        format_code_reply("parent_value") + "\nANSWER: made up",
        format_code_reply("child_value = llm_query('sub'); print(child_value); grep('x =')"),
        "from the sub-model",
        "**ANSWER:** It is\n```python\nx = 1\n```",
    )
    assert session.run("parent_value = 1; rlm_query('Where is x?')") == "It is\n```python\nx = 1\n```"
    assert "NameError" in api.prompts[1] and "from the sub-model\n" in api.prompts[3] and "a.py" in api.prompts[3]
    assert "made up" not in str(api.requests)
    assert session.evaluate_json("[usage()['llm_calls'], list(usage()['variables'])]") == [4, ["parent_value"]]
    assert len(harness.find_child_processes("worker")) == 1


def test_large_context_and_answer_are_passed_as_variables(api, open_session):
    session = open_session()
    api.queue_replies(
        format_code_reply("out = context[-20000:]"), "ANSWER_VAR: wrong", "ANSWER_VAR: out", "ANSWER_VAR: context"
    )
    session.run("text = 'é\"\\n=' * 1_000_000 + 'end'")
    assert session.evaluate_json("rlm_query('The end?', text) == text[-20000:]")
    assert "4,000,003 characters" in api.prompts[0] and "NameError" in api.prompts[2]
    assert len(json.dumps(api.requests[0])) < 8000
    assert session.evaluate_json("json.loads(rlm_query('Echo', {'a': {1}}))") == {"a": [1]}


def test_recursion_depth_and_child_count_are_limited(api, open_session, monkeypatch):
    session = open_session()
    api.reply = lambda prompt: (
        f"ANSWER: <{prompt}>" if prompt.startswith("Output") else format_code_reply("rlm_query('deeper')")
    )
    answer = session.run("rlm_query('go')")
    assert answer.count("<Output") == 2 and "nests only 2 deep" in answer
    monkeypatch.setattr(recursive_query, "MAX_CHILD_SESSIONS", 1)
    assert "running in this server already" in session.run("rlm_query('again')")


def test_last_call_is_reserved_for_incomplete_answer(api, open_session):
    session = open_session(max_llm_calls=4)
    api.reply = lambda prompt: (
        "ANSWER: a guess"
        if "budget is exhausted" in prompt
        else format_code_reply("for n in range(9): llm_query(str(n))")
    )
    answer = session.run("rlm_query('go')")
    assert answer.startswith("[Incomplete") and answer.endswith("\na guess") and len(api.requests) == 4
    assert "max_llm_calls" in session.run_failing("rlm_query('more')") and len(api.requests) == 4


def test_child_session_stops_at_step_limit(api, open_session):
    api.reply = lambda _: format_code_reply("6 * 7")
    answer = open_session().run("rlm_query('go')")
    assert answer.startswith("[Incomplete") and "No answer" in answer and "42" in answer and len(api.requests) == 16


def test_truncated_code_is_not_run_and_api_error_propagates(api, open_session):
    session = open_session()
    api.queue_replies(
        build_message("```python\nprint('ha", stop_reason="max_tokens"),
        "Plain words.",
        format_code_reply("1"),
        build_error(401),
    )
    assert session.run("rlm_query('one')") == "Plain words." and api.prompts[1].endswith("short.")
    assert "401" in session.run_failing("rlm_query('two')")
    assert len(harness.find_child_processes("worker")) == 1


def test_malformed_action_is_not_treated_as_answer(api, open_session):
    session = open_session()
    for attempt in ("<function_calls>grep</function_calls>", "```bash\nls\n```", "Let me search:"):
        api.queue_replies(attempt, "It is:\n```\nx\n```")
        assert session.run(f"rlm_query({attempt!r})") == "It is:\n```\nx\n```" and "Nothing ran" in api.prompts[-1]


def test_context_overflow_drops_earliest_steps(api, open_session):
    session, overflow_error = (
        open_session(),
        build_error(400, "request (9 tokens) exceeds the available context size (8 tokens)"),
    )
    api.queue_replies(
        format_code_reply("first = 6"),
        format_code_reply("second = 7"),
        format_code_reply("first * second"),
        overflow_error,
        "ANSWER: 42",
        overflow_error,
    )
    assert session.run("rlm_query('go')") == "42"
    turns = [turn["content"] for turn in api.requests[-1]["messages"]]
    assert "Question: go" in turns[0] and turns[1:] == [format_code_reply("first * second"), "Output:\n42"]
    assert "larger context" in session.run_failing("rlm_query('a question that does not fit')")


def test_cancelling_or_ending_session_stops_child_sessions(api, open_session):
    session = open_session()
    api.reply = lambda prompt: (
        api.block_until_closed(prompt) if "Question: inner" in prompt else format_code_reply("rlm_query('inner')")
    )

    async def interrupt_query(method):
        api.requests.clear()
        pending_call = asyncio.ensure_future(session.registry.execute(session.id, "rlm_query('outer')"))
        await asyncio.to_thread(harness.wait_until, lambda: "Question: inner" in str(api.prompts))
        assert len(harness.find_child_processes("worker")) == 3
        await (session.registry.end(session.id) if method == "end" else asyncio.sleep(0, pending_call.cancel()))
        await asyncio.gather(pending_call, return_exceptions=True)

    session.runner.run(interrupt_query("cancel"))
    assert session.run("1") == "1" and len(harness.find_child_processes("worker")) == 1
    session.runner.run(interrupt_query("end"))
    assert not harness.find_child_processes("worker")


def test_run_command_prints_steps_to_stderr_and_citations_to_stdout(api, root):
    harness.write_files(root, {"a.py": "y = 0\nx = 1\n"})
    api.queue_replies(
        format_code_reply("cite('a.py', 1, 2, note='definition')\ndef evidence(): pass\nprint('\\x1b[2J')"),
        "ANSWER: Here.",
    )
    process = run_command(root)
    assert (process.returncode, process.stdout) == (0, "Here.\n\nEvidence:\na.py:1-2 [definition] y = 0\n")
    assert "cite('a.py'" in process.stderr and "Model calls: 2" in process.stderr and "\x1b" not in process.stderr


def test_run_command_prints_partial_answer_when_budget_is_exhausted(api, root):
    harness.write_files(root, {"a.py": "".join(f"x = {n}  # {'é' * 80}\n" for n in range(100))})
    api.queue_replies(format_code_reply("for n in range(1, 101): cite('a.py', n)"), "ANSWER: Perhaps a.py")
    process = run_command(root, "--json", "--max-llm-calls=2")
    result = json.loads(process.stdout)
    assert (process.returncode, result["complete"], result["usage"]["llm_calls"]) == (1, False, 2)
    assert "max_llm_calls" in result["answer"] and result["answer"].endswith("Perhaps a.py")
    assert [row["line_number"] for row in result["evidence"]] == list(range(1, 101))


def test_run_command_without_backend_names_the_settings(root):
    process = run_command(root)
    assert (process.returncode, process.stdout) == (2, "") and "ANTHROPIC_API_KEY" in process.stderr
