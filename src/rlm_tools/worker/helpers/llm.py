"""Helpers that delegate work to a sub-model. The server makes the calls, so the worker never has the API key."""

import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rlm_tools.common.formatting import join_truncated, pluralize, truncate_line
from rlm_tools.errors import ModelError, UsageError
from rlm_tools.ipc.messages.base import ErrorResponse
from rlm_tools.ipc.messages.llm import EvictAnswersRequest, LlmQueryRequest, Prompt, PromptBatch, RecursiveQueryRequest
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper, require_minimum

_HIDDEN_OPTIONS = ("model", "max_tokens")
_ALIASES = {"question": "prompt", "query": "prompt", "text": "context"}
_FENCED_JSON = re.compile(r"```(?:json)?\s*\n(.*?)```", re.DOTALL)
_SCHEMA_KEYWORDS = {"type", "enum", "const", "properties", "items", "anyOf", "oneOf", "allOf", "$ref"}
_SCHEMA_EXAMPLE = '{"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]}'
_MAX_REPORTED_CAUSES = 3
_MAX_REPORTED_INDEXES = 8


@helper(
    is_reading=False,
    aliases=_ALIASES,
    hidden_parameters=_HIDDEN_OPTIONS,
    guessed_names=("llm", "ask", "ask_llm", "query_llm", "sub_llm", "summarize"),
)
def llm_query(
    helper_context: HelperContext,
    prompt: str,
    context: object = "",
    *,
    model: str | None = None,
    max_tokens: int | None = None,
    schema: object = None,
) -> Any:
    """A sub-model's answer: text, or parsed data that matches `schema`, a JSON Schema. It sees only the prompt and
    `context` (text, or data sent as JSON). A truncated or refused answer raises. A repeated query is cached and free.
    Calls from threads run serially: for many prompts, use llm_query_batched.
    """
    (answer,) = _request_answers(helper_context, [prompt], [context], model, max_tokens, schema)
    if isinstance(answer, ModelError):
        raise answer
    return answer


@helper(
    is_reading=False,
    aliases={"contexts": "context", "prompt": "prompts", "return_exceptions": "partial"},
    hidden_parameters=(*_HIDDEN_OPTIONS, "schema", "partial"),
    guessed_names=("llm_batch", "llm_query_batch", "llm_map", "batch_llm_query"),
)
def llm_query_batched(
    helper_context: HelperContext,
    prompts: object,
    context: object = "",
    *,
    model: str | None = None,
    max_tokens: int | None = None,
    schema: object = None,
    partial: bool = False,
) -> list[Any]:
    """llm_query for many prompts concurrently, with answers in order. `context` is one string or a list with one per
    prompt; a single prompt with a list is applied to each. A batch that exceeds the budget is not sent.
    If some prompts fail it raises, and repeating the call pays only for those. partial=True returns None for them.
    """
    is_context_list = isinstance(context, Iterable) and not isinstance(context, str | bytes | Mapping)
    contexts = list(context) if isinstance(context, Iterable) and is_context_list else [context]
    if isinstance(prompts, str) and is_context_list:
        prompts = [prompts] * len(contexts)
    if isinstance(prompts, str | Mapping) or not isinstance(prompts, Iterable):
        raise UsageError("llm_query_batched takes a list of prompts, or one prompt and a list of contexts.")
    prompts = list(prompts)
    if not is_context_list:
        contexts *= len(prompts)
    if len(contexts) != len(prompts):
        counts = f"{pluralize(len(prompts), 'prompt')} but {pluralize(len(contexts), 'context')}"
        raise UsageError(f"{counts}. Pass one string as context, or a list with one for each prompt.")
    if not prompts:
        return []

    answers = _request_answers(helper_context, prompts, contexts, model, max_tokens, schema)
    failures = {index: answer for index, answer in enumerate(answers) if isinstance(answer, ModelError)}
    if not failures:
        return answers
    report = _describe_failures(failures, len(answers))
    if len(failures) == len(answers):
        has_single_cause = len(set(map(str, failures.values()))) == 1
        raise failures[0] if has_single_cause else ModelError(report)
    if not partial:
        raise ModelError(f"{report} The other answers are cached and free; partial=True returns None for these.")
    helper_context.workspace.add_notice(f"None marks a failure. {report}")
    return [None if index in failures else answer for index, answer in enumerate(answers)]


@helper(is_reading=False, aliases=_ALIASES, guessed_names=("rlm", "sub_rlm", "subagent", "recursive_query"))
def rlm_query(helper_context: HelperContext, prompt: str, context: object = "") -> str:
    """A sub-model explores the root in its own sandbox, with these helpers, and returns only its answer.
    `context` (text or JSON data, up to 64 MB) is its variable of that name, not part of its prompt.
    Each of its steps is a model call. If the budget is exhausted first, the answer starts with "[Incomplete".
    """
    _validate_prompts([prompt])
    json_value = context if isinstance(context, str) else json.loads(_serialize_context(context))
    return helper_context.send_request(RecursiveQueryRequest(prompt, json_value)).answer


def _request_answers(
    helper_context: HelperContext,
    prompts: list[Any],
    contexts: list[Any],
    model: str | None,
    max_tokens: int | None,
    schema: object,
) -> list[Any]:
    """Return an answer or a ModelError for each of `prompts`."""
    _validate_prompts(prompts)
    require_minimum(1, max_tokens=max_tokens)
    parse_answer = None if schema is None else _create_answer_parser(schema)
    contexts_by_id = {id(context): context for context in contexts}  # A shared context is sent once.
    indexes_by_id = {context_id: index for index, context_id in enumerate(contexts_by_id)}
    batch = PromptBatch(
        prompts=[Prompt(prompt, indexes_by_id[id(context)]) for prompt, context in zip(prompts, contexts, strict=True)],
        contexts=list(map(_serialize_context, contexts_by_id.values())),
        model=model or None,
        max_tokens=max_tokens,
        schema=json.dumps(schema) if parse_answer else None,
    )
    answers: list[Any] = []
    invalid_prompts = []
    for prompt, answer in zip(batch.prompts, helper_context.send_request(LlmQueryRequest(batch)).answers, strict=True):
        if isinstance(answer, ErrorResponse):
            answers.append(answer.to_exception())
            continue
        try:
            answers.append(parse_answer(answer) if parse_answer else answer)
        except ValueError as error:
            answers.append(ModelError(f"The answer does not match the schema ({error}): {truncate_line(answer)!r}."))
            invalid_prompts.append(prompt)
    if invalid_prompts:
        helper_context.send_request(EvictAnswersRequest(dataclasses.replace(batch, prompts=invalid_prompts)))
    return answers


def _describe_failures(failures: Mapping[int, ModelError], prompt_count: int) -> str:
    indexes_by_cause: dict[str, list[int]] = {}
    for index, error in failures.items():
        indexes_by_cause.setdefault(str(error), []).append(index)
    sentences = [f"{len(failures)} of {prompt_count} prompts failed."]
    for cause, indexes in list(indexes_by_cause.items())[:_MAX_REPORTED_CAUSES]:
        sentences.append(f"At {join_truncated(indexes, _MAX_REPORTED_INDEXES)}: {cause}")
    return " ".join(sentences)


def _validate_prompts(prompts: list[Any]) -> None:
    for prompt in prompts:
        if not isinstance(prompt, str) or not prompt.strip():
            raise UsageError(f"A prompt must be a non-empty string, not {truncate_line(repr(prompt))}.")


def _serialize_context(context: object) -> str:
    """Serialize data as JSON, because `str` would give only the summary of a helper's result."""
    return context if isinstance(context, str) else json.dumps(context, ensure_ascii=False, default=_to_json_value)


def _to_json_value(value: object) -> object:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) else str(value)


def _create_answer_parser(schema: Any) -> Callable[[str], object]:
    """Answers are validated in the worker, because a schema can contain a regex that never terminates."""
    import jsonschema

    if not isinstance(schema, dict) or not _SCHEMA_KEYWORDS & schema.keys():
        raise UsageError(f"schema must be a JSON Schema, such as {_SCHEMA_EXAMPLE}.")
    validator_class = jsonschema.validators.validator_for(schema)
    try:
        validator_class.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise UsageError(f"Invalid schema: {truncate_line(error.message)}. Example: {_SCHEMA_EXAMPLE}.") from None
    validator = validator_class(schema)

    def parse_answer(text: str) -> object:
        try:
            value = _parse_json(text)
        except ValueError:
            if len(blocks := _FENCED_JSON.findall(text)) != 1:
                raise ValueError("not JSON") from None
            value = _parse_json(blocks[0])
        if error := jsonschema.exceptions.best_match(validator.iter_errors(value)):
            raise ValueError(f"{error.json_path}: {truncate_line(error.message)}")
        return value

    return parse_answer


def _parse_json(text: str) -> Any:
    return json.loads(text, parse_constant=int)  # `int` rejects NaN, which would pass every numeric bound.
