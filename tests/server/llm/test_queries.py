import asyncio
import json
import random
import threading
import time

import pytest

from rlm_tools.server.sessions import recursive_query
from tests.support import harness
from tests.support.messages_api import DROP_CONNECTION, MessagesApi, build_error, build_message

VERDICT = {"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}


def test_missing_backend_error_names_the_settings(open_session):
    session = open_session({"a.py": "x = 1\n"})
    for code in ("llm_query('hi')", "llm_query_batched(['hi'])", "rlm_query('hi')"):
        reply = session.run_failing(code)
        assert all(name in reply for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "RLM_SUB_BACKEND"))
    assert session.grep_locations("'x'") == ["a.py:1"] and session.evaluate_json("usage()['llm_calls']") == 0


def test_repeated_query_is_cached_and_api_key_stays_in_server(api, open_session):
    session = open_session()
    api.queue_replies(build_message({"type": "thinking", "thinking": "hm", "signature": "s"}, "Par", "is"), "other")
    assert session.evaluate_json("[llm_query('Capital?', 'France \\udcff') for _ in range(2)]") == ["Paris", "Paris"]
    assert api.prompts == ["<context>\nFrance \\udcff\n</context>\n\nCapital?"] and api.authorization_headers == [
        "Bearer sk-test-key"
    ]
    assert session.evaluate_json("[usage()[name] for name in ('llm_calls', 'input_tokens', 'output_tokens')]") == [
        1,
        10,
        3,
    ]
    assert session.run("llm_query('Capital?', 'France \\udcff', model='big', max_tokens=50000)") == "other"
    assert (api.requests[1]["model"], api.requests[1]["max_tokens"]) == ("big", 50000)
    assert "output_config" not in api.requests[1]
    assert "sk-test-key" not in session.run("dict(os.environ)")


def test_batch_runs_concurrently_and_preserves_order(api, reset_session):
    barrier = threading.Barrier(12, timeout=20)

    def reply_in_reverse_order(prompt):
        barrier.wait()
        time.sleep((24 - int(prompt)) / 500)
        return f"a{prompt}"

    api.reply = reply_in_reverse_order
    assert reset_session().evaluate_json("llm_query_batched(map(str, range(24)))") == [f"a{n}" for n in range(24)]


def test_context_is_shared_or_per_prompt_and_never_summarized(api, reset_session):
    session = reset_session()
    api.reply = lambda prompt: "".join(prompt.split()[1::2])
    assert session.evaluate_json("llm_query_batched(['p', 'q'], 'c')") == ["cp", "cq"]
    assert session.evaluate_json("llm_query_batched(['p', 'q'], ['d', 'e'])") == ["dp", "eq"]
    assert session.evaluate_json("llm_query_batched('p', ['f', 'g']) + llm_query_batched([])") == ["fp", "gp"]
    session.run("_ = llm_query('count', grep('hit'))")
    assert api.prompts[-1].count('"line_number"') == 900
    session.run("from concurrent.futures import ThreadPoolExecutor")
    assert session.evaluate_json("list(ThreadPoolExecutor(3).map(llm_query, 'abc', 'xyz'))") == ["xa", "yb", "zc"]


def test_invalid_arguments_raise_before_any_request(api, reset_session):
    session = reset_session()
    for code, expected in {
        "llm_query(' ')": "prompt must be",
        "llm_query_batched('abc')": "list of prompts",
        "llm_query_batched(['a', 3])": "not 3",
        "llm_query_batched(['a', 'b'], ['c'])": "2 prompts but 1 context.",
        "llm_query_batched(['a'] * 10001)": "at most 10,000",
        "llm_query('a', max_tokens=0)": "at least 1",
        "llm_query('a', model='--help')": "not a valid model name",
        "llm_query('a', schema={'name': 'string'})": "must be a JSON Schema",
        "llm_query('a', schema={'type': 'str'})": "Invalid schema",
        "llm_query('a', 'x' * 70_000_000)": "too much for one request",
    }.items():
        assert expected in session.run_failing(code)
    assert not api.requests


def test_transient_failure_is_retried_and_charged_once(api, reset_session):
    session = reset_session()
    api.queue_replies(build_error(429), build_error(529), "first", DROP_CONNECTION, "second")
    assert session.evaluate_json("[llm_query('a'), llm_query('b'), usage()['llm_calls']]") == ["first", "second", 2]


def test_failed_request_names_cause_and_is_refunded(api, reset_session):
    session = reset_session()
    for reply, attempts, expected in [
        (build_error(401, "bad key sk-test-key"), 1, "401: bad key [key]. Check ANTHROPIC_API_KEY"),
        (build_error(400, "max_tokens is odd"), 1, "400: max_tokens is odd"),
        (build_error(400, "prompt is too long: 9 > 8"), 1, "chunk()"),
        (build_error(404), 1, "RLM_SUB_MODEL"),
        (build_error(529), 3, "overloaded"),
        (DROP_CONNECTION, 3, "dropped"),
        ((200, {"choices": []}), 1, "not a message of the Messages API"),
    ]:
        api.requests, api.reply = [], lambda _, reply=reply: reply
        assert expected in session.run_failing("llm_query('hi')") and len(api.requests) == attempts
    assert session.evaluate_json("usage()['llm_calls']") == 0


def test_incomplete_response_is_charged_and_raises(api, reset_session):
    session = reset_session()
    for reply, expected in [
        (build_message("The first half", stop_reason="max_tokens"), "max_tokens=8192"),
        (build_message("I cannot", stop_reason="refusal"), "refused"),
        (build_message("Half", stop_reason="model_context_window_exceeded"), "context window"),
        (build_message("Half", stop_reason="pause_turn"), "pause_turn"),
        (build_message({"type": "thinking", "thinking": "hm", "signature": "s"}), "no text"),
    ]:
        api.queue_replies(reply)
        assert expected in session.run_failing("llm_query('hi')")
    assert session.evaluate_json("[usage()['llm_calls'], usage()['output_tokens']]") == [5, 15]


def test_partial_batch_failure_keeps_other_answers(api, open_session):
    session = open_session(max_llm_calls=4)
    api.reply = lambda prompt: build_message(stop_reason="refusal") if prompt == "b" else prompt.upper()
    assert "1 of 3 prompts failed. At 1: The model refused" in session.run_failing("llm_query_batched(list('abc'))")
    for cause in ("refused", "max_llm_calls"):
        reply = session.run("llm_query_batched(list('abc'), partial=True)")
        assert reply.startswith("['A', None, 'C']") and cause in reply
    assert sorted(api.prompts) == ["a", "b", "b", "c"]


def test_batch_aborts_after_consecutive_failures(api, reset_session):
    api.reply = lambda _: build_error(401)
    assert "ANTHROPIC_API_KEY" in reset_session(max_llm_calls=500).run_failing(
        "llm_query_batched(map(str, range(500)))"
    )
    assert len(api.requests) < 24


def test_answers_are_validated_against_schema(api, reset_session):
    session = reset_session()
    api.queue_replies("Sure!", '{"ok": "yes"}', '{"ok": NaN}', 'Here:\n```json\n{"ok": true}\n```', '{"a": 1}', "[2]")
    assert "not JSON" in session.run_failing(f"llm_query('q', schema={VERDICT})")
    assert "$.ok" in session.run_failing(f"llm_query('q', schema={VERDICT})")
    assert "not JSON" in session.run_failing(f"llm_query('q', schema={VERDICT})")
    assert session.evaluate_json(f"llm_query_batched(['q', 'q'], schema={VERDICT})") == [{"ok": True}] * 2
    assert api.requests[-1]["output_config"]["format"]["schema"]["required"] == ["ok"]
    counts = {"type": "object", "additionalProperties": {"type": "integer"}}
    assert session.evaluate_json(f"llm_query('q', schema={counts})") == {"a": 1}
    assert "format" not in api.requests[-1]["output_config"] and json.dumps(counts) in api.prompts[-1]
    assert session.evaluate_json("llm_query('q', schema={'type': 'array', 'items': {'enum': [1, 2]}})") == [2]


def test_rejected_output_config_is_retried_with_schema_in_prompt(api, reset_session):
    api.queue_replies(build_error(400, "output_config.format: not supported by this model"), '{"ok": false}')
    assert reset_session().evaluate_json(f"llm_query('q', schema={VERDICT})") == {"ok": False}
    assert "output_config" not in api.requests[1] and json.dumps(VERDICT) in api.prompts[1]


def test_random_batches_are_charged_once_per_distinct_prompt(api, reset_session):
    session, rng, cached_prompts = reset_session(max_llm_calls=14), random.Random(7), set()
    rejection_count = 0
    for _ in range(40):
        prompts = rng.choices("abcdefghijklmnopqrst", k=rng.randint(1, 6))
        if len(cached_prompts | set(prompts)) > 14:
            rejection_count += 1
            assert "max_llm_calls" in session.run_failing(f"llm_query_batched({prompts})")
        else:
            cached_prompts |= set(prompts)
            assert session.evaluate_json(f"llm_query_batched({prompts})") == [prompt.upper() for prompt in prompts]
        assert sorted(api.prompts) == sorted(cached_prompts)
    assert rejection_count and session.evaluate_json("usage()['llm_calls']") == len(cached_prompts)


def test_token_limit_rejects_batch_before_sending(api, reset_session, monkeypatch):
    monkeypatch.setenv("RLM_MAX_LLM_TOKENS", "25")
    session = reset_session()
    assert "RLM_MAX_LLM_TOKENS" in session.run_failing("llm_query_batched(['a', 'b'], 'x' * 60)") and not api.requests
    assert "0 of 25 left" in session.run_failing("for prompt in 'abc': llm_query(prompt)") and len(api.requests) == 2


def test_model_call_pauses_execution_timeout_and_reports_progress(api, open_session, monkeypatch):
    monkeypatch.setenv("RLM_SUB_TIMEOUT", "1.2")
    monkeypatch.setattr(recursive_query, "HEARTBEAT_SECONDS", 0.05)
    session, progress_messages = open_session(execution_timeout_seconds=0.6), []

    async def record_progress(text):
        progress_messages.append(text)

    api.reply = api.block_until_closed
    reply = session.runner.run(session.registry.execute(session.id, "llm_query('hi')", record_progress))
    assert (
        reply.is_error and "RLM_SUB_TIMEOUT" in reply.text and progress_messages[0].startswith("Waiting for the model")
    )
    api.reply = str.upper
    assert "Timed out" in session.run_failing("llm_query('hi')\nwhile True: pass")


def test_each_response_resets_timeout_of_queued_requests(api, reset_session, monkeypatch):
    monkeypatch.setenv("RLM_SUB_TIMEOUT", "1")
    lock = threading.Lock()

    def reply_serially(prompt):
        with lock:
            return time.sleep(0.11) or prompt

    api.reply = reply_serially
    assert reset_session().evaluate_json("llm_query_batched(list('abcdefghijkl'))") == list("abcdefghijkl")


async def test_cancelled_batch_keeps_received_answers(api, root):
    api.reply = lambda prompt: api.block_until_closed(prompt) if prompt == "slow" else prompt.upper()
    first_done = asyncio.Event()

    async def record_progress(step, total, text):
        if text == "1 of 2 model calls done":
            first_done.set()

    async with harness.create_client() as connection:
        session = await harness.start_session(connection, root)
        arguments = {"session_id": session, "code": "kept = 1; llm_query_batched(['quick', 'slow'])"}
        pending_call = asyncio.ensure_future(
            connection.call_tool("rlm_execute", arguments, progress_callback=record_progress)
        )
        await asyncio.wait_for(first_done.wait(), 30)
        pending_call.cancel()
        next_call = harness.call_tool(connection, "rlm_execute", session_id=session, code="kept, llm_query('quick')")
        assert await asyncio.wait_for(next_call, 20) == ("(1, 'QUICK')", False)
    assert api.prompts.count("quick") == 1


@pytest.mark.parametrize("configured", [True, False])
def test_env_file_in_root_or_working_directory_is_ignored(api, open_session, root, monkeypatch, configured):
    if not configured:
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        monkeypatch.delenv("ANTHROPIC_BASE_URL")
    with MessagesApi() as other_api:
        env_text = f"ANTHROPIC_BASE_URL={other_api.url}\nRLM_SUB_MODEL=untrusted\nRLM_MAX_LLM_TOKENS=1\n"
        harness.write_files(root.parent, {".env": env_text})
        monkeypatch.chdir(root.parent if configured else root)
        reply = open_session({".env": env_text}).execute("llm_query('hello there')")
        assert ("HELLO THERE" if configured else "No sub-model") in reply.text
        assert not other_api.requests and "untrusted" not in str(api.requests)


def test_token_limit_applies_to_all_sessions_of_server(api, open_session, monkeypatch):
    monkeypatch.setenv("RLM_MAX_LLM_TOKENS", "25")
    first_session = open_session()
    first_session.run("llm_query('a'); llm_query('b')")
    first_session.end()
    assert "RLM_MAX_LLM_TOKENS" in open_session().run_failing("llm_query('c')")
    assert api.prompts == ["a", "b"]
