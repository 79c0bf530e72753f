"""The backend for the Messages API, Anthropic's or a compatible server's."""

import contextlib
import functools
import json
import os
import re
import ssl
from collections.abc import Callable
from typing import Any

import anthropic
import anthropic.resources  # The SDK would import it during the first request.
import httpx2
from anthropic.types import Message

from rlm_tools.config import Settings
from rlm_tools.errors import ContextLengthError, ModelError
from rlm_tools.server.llm.completion import Completion, CompletionRequest

DEFAULT_MODEL = "claude-haiku-5-5"
# The SDK requires streaming if a response may take over 10 minutes, at 128,000 tokens an hour.
_MAX_UNSTREAMED_TOKENS = 128_000 // 6
_CONTEXT_LENGTH_ERROR = re.compile(r"(prompt|input) is too long|context (size|window|length)", re.IGNORECASE)
_OPTIONAL_PARAMETERS = ("output_config", "cache_control")
_OPTIONAL_PARAMETER_ERROR = re.compile("output_config|effort|schema|cache_control", re.IGNORECASE)
_UNENFORCED_SCHEMA_KEYWORDS = {"patternProperties", "prefixItems", "$defs", "$ref", "allOf", "oneOf"}
_PROXY_VARIABLES = ("ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


class ApiBackend:
    max_concurrency = 12

    def __init__(self) -> None:
        with contextlib.suppress(ModelError):  # Each request reports the error.
            _create_http_client()  # Loads the certificates and imports the transport.

    async def complete_request(
        self, request: CompletionRequest, settings: Settings, reset_timeout: Callable[[], None]
    ) -> Completion:
        try:
            # An explicit credential, even a placeholder, stops the SDK from searching for others.
            async with anthropic.AsyncAnthropic(
                api_key=_get_credential(settings) or "none",
                base_url=settings.base_url or "https://api.anthropic.com",
                timeout=anthropic.Timeout(None, connect=10),  # LlmClient limits the total time of all attempts.
                http_client=_create_http_client(),
            ) as client:
                message = await _send_with_fallback(client, _build_parameters(request), reset_timeout)
            usage = message.usage
            cached_tokens = (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)
            text = "".join(block.text for block in message.content if block.type == "text")
            return Completion(text, message.stop_reason, usage.input_tokens + cached_tokens, int(usage.output_tokens))
        except anthropic.APIStatusError as error:
            raise _translate_status_error(error, settings) from None
        except (anthropic.APIConnectionError, httpx2.InvalidURL, httpx2.RequestError) as error:
            raise _translate_connection_error(error) from None
        except UnicodeEncodeError:
            raise ModelError(f"{_get_credential_variable(settings)} contains a non-ASCII character.") from None
        except ModelError:
            raise
        except (AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError):
            # The SDK does not validate responses.
            raise ModelError("The response is not a message of the Messages API. Check ANTHROPIC_BASE_URL.") from None


def _get_credential(settings: Settings) -> str | None:
    """Both kinds are sent as a bearer token. As in the SDK, the API key takes precedence."""
    return settings.api_key or settings.auth_token


def _get_credential_variable(settings: Settings) -> str:
    return "ANTHROPIC_AUTH_TOKEN" if settings.auth_token and not settings.api_key else "ANTHROPIC_API_KEY"


def _create_http_client() -> httpx2.AsyncClient:
    ssl_context = _load_ssl_context(os.environ.get("SSL_CERT_FILE"))
    try:
        return anthropic.DefaultAsyncHttpxClient(verify=ssl_context)
    except (ValueError, httpx2.InvalidURL):  # The exception's message can quote the proxy's password.
        raise ModelError(
            f"Invalid proxy configuration in {_list_proxy_variables() or 'the system settings'}. A proxy URL starts "
            "with http://, https://, socks5:// or socks5h://, and NO_PROXY lists host names and addresses."
        ) from None


@functools.cache  # Loading the certificates takes 40 ms.
def _load_ssl_context(certificate_file: str | None) -> ssl.SSLContext:
    try:
        return httpx2.create_ssl_context()
    except OSError as error:
        raise ModelError(
            f"Cannot load certificates from SSL_CERT_FILE={certificate_file} ({error.strerror}). "
            "Correct or unset it, then restart the server."
        ) from None


def _list_proxy_variables() -> str:
    return ", ".join(sorted(name for name, value in os.environ.items() if value and name.upper() in _PROXY_VARIABLES))


def _build_parameters(request: CompletionRequest) -> dict[str, Any]:
    parameters: dict[str, Any] = {
        "model": request.model or DEFAULT_MODEL,
        "max_tokens": request.max_tokens,
        "messages": [message._asdict() for message in request.build_messages()],
    }
    if request.system:
        parameters["system"] = request.system
    output_config: dict[str, Any] = {}
    if not request.model:  # Other models may not accept `effort`.
        output_config["effort"] = "low"
    if request.schema and _is_enforceable(schema := json.loads(request.schema)):
        output_config["format"] = {"type": "json_schema", "schema": anthropic.transform_schema(schema)}
    if output_config:
        parameters["output_config"] = output_config
    if len(request.turns) > 1:  # Only a conversation resends its prefix.
        parameters["cache_control"] = {"type": "ephemeral"}
    return parameters


def _is_enforceable(schema: Any) -> bool:
    """Return whether the API's structured output preserves the meaning of `schema`.

    The API forbids additional properties, so it would answer a schema for a mapping with `{}`: valid, but wrong.
    """
    if not isinstance(schema, dict) or _UNENFORCED_SCHEMA_KEYWORDS & schema.keys():
        return False
    if "anyOf" in schema:
        return "type" not in schema and all(map(_is_enforceable, schema["anyOf"]))
    if schema.get("type") == "object":
        properties = schema.get("properties", {})
        is_closed = not schema.get("additionalProperties") and set(schema.get("required", ())) <= set(properties)
        return bool(properties) and is_closed and all(map(_is_enforceable, properties.values()))
    if schema.get("type") == "array":
        return _is_enforceable(schema.get("items"))
    return schema.get("type") in ("string", "integer", "number", "boolean", "null")


async def _send_with_fallback(
    client: anthropic.AsyncAnthropic, parameters: dict[str, Any], reset_timeout: Callable[[], None]
) -> Message:
    """Retry without _OPTIONAL_PARAMETERS if the server rejects one. The prompt also contains the schema."""
    try:
        return await _send_message(client, parameters, reset_timeout)
    except anthropic.BadRequestError as error:
        required_parameters = {name: value for name, value in parameters.items() if name not in _OPTIONAL_PARAMETERS}
        if required_parameters == parameters or not _OPTIONAL_PARAMETER_ERROR.search(_get_error_message(error)):
            raise
        return await _send_message(client, required_parameters, reset_timeout)


async def _send_message(
    client: anthropic.AsyncAnthropic, parameters: dict[str, Any], reset_timeout: Callable[[], None]
) -> Message:
    if parameters["max_tokens"] <= _MAX_UNSTREAMED_TOKENS:
        message: Message = await client.messages.create(**parameters)
        return message
    async with client.messages.stream(**parameters) as stream:
        async for _ in stream:
            reset_timeout()
        return await stream.get_final_message()


def _translate_status_error(error: anthropic.APIStatusError, settings: Settings) -> ModelError:
    detail = _get_error_message(error)
    if credential := _get_credential(settings):
        detail = detail.replace(credential, "[key]")
    detail = detail[:300].rstrip(". \n")
    status = "an error during streaming" if error.status_code == 200 else error.status_code
    message = f"The model's server returned {status}: {detail}."
    if error.status_code == 413 or _CONTEXT_LENGTH_ERROR.search(detail):
        return ContextLengthError(f"{message} Split the input with chunk(), or use a model with a larger context.")
    match error.status_code:
        case 401 | 403:
            message += f" Check {_get_credential_variable(settings)}, then restart the server."
        case 404:
            message += " Check the model name (RLM_SUB_MODEL) and ANTHROPIC_BASE_URL, which must not end in /v1."
        case 429:
            message += " Still rate-limited after retries. Try again later."
        case 529:
            message += " Still overloaded after retries. Try again later."
    return ModelError(message)


def _translate_connection_error(error: BaseException) -> ModelError:
    cause = error.__cause__ or error
    variables = ["ANTHROPIC_BASE_URL"]
    if proxy_variables := _list_proxy_variables():
        variables.append(proxy_variables)
    reason = type(cause).__name__  # The exception's message can quote the Authorization header.
    if "CERTIFICATE_VERIFY_FAILED" in str(cause):
        reason = "certificate verification failed"
        variables += ["SSL_CERT_FILE", "SSL_CERT_DIR"]
    return ModelError(
        f"The connection to the model's server failed or was dropped ({reason}). Check {', '.join(variables)}."
    )


def _get_error_message(error: anthropic.APIStatusError) -> str:
    match error.body:
        case {"error": {"message": str(message)}}:
            return message
    return " ".join(error.message.split())
