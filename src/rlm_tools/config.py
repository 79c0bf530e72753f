"""Settings. They are never read from the working directory or an explored project, which are untrusted."""

import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs
from dotenv import dotenv_values

from rlm_tools.errors import UsageError

APP_NAME = "rlm-tools"
_TRUE_VALUES = ("1", "true", "yes", "on")
_FALSE_VALUES = ("0", "false", "no", "off")
_SUB_BACKENDS = ("api", "claude", "codex")
_LOG_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR")
_MAX_NUMBER = 1e9


@dataclass(frozen=True)
class Settings:
    cache_dir: Path
    state_dir: Path
    config_dir: Path
    allowed_roots: tuple[Path, ...]
    allow_secrets: bool
    max_sessions: int
    idle_seconds: float
    max_memory_mb: int
    log_level: str
    sub_backend: str
    sub_model: str | None
    sub_timeout_seconds: float
    max_llm_tokens: int
    base_url: str | None
    api_key: str | None = field(repr=False)
    auth_token: str | None = field(repr=False)
    """The credential for `base_url`. None if `base_url` is not set."""


def load_settings(env_file: str | None = None) -> Settings:
    """Precedence, highest first: the environment, `env_file`, the user's config directory, the source checkout."""
    config_dir = platformdirs.user_config_path(APP_NAME, appauthor=False)
    values: dict[str, str] = {}
    for source in [*map(_read_env_file, _list_env_files(config_dir, env_file)), os.environ]:
        values |= {name: value.strip() for name, value in source.items() if value and value.strip()}
    roots = values.get("RLM_ALLOWED_ROOTS", "").split(os.pathsep)
    return Settings(
        cache_dir=_parse_directory(values, "RLM_CACHE_DIR", platformdirs.user_cache_path(APP_NAME, appauthor=False)),
        state_dir=_parse_directory(values, "RLM_STATE_DIR", platformdirs.user_state_path(APP_NAME, appauthor=False)),
        config_dir=config_dir.resolve(),
        allowed_roots=tuple(_parse_absolute_path("RLM_ALLOWED_ROOTS", root.strip()) for root in roots if root.strip()),
        allow_secrets=_parse_flag(values, "RLM_ALLOW_SECRETS"),
        max_sessions=int(_parse_number(values, "RLM_MAX_SESSIONS", 5)),
        idle_seconds=60 * _parse_number(values, "RLM_SESSION_TIMEOUT", 10, minimum=0.001),
        max_memory_mb=int(_parse_number(values, "RLM_MAX_MEMORY_MB", 2048, minimum=128)),
        log_level=_parse_choice(values, "RLM_LOG_LEVEL", "WARNING", _LOG_LEVELS),
        sub_backend=_parse_choice(values, "RLM_SUB_BACKEND", "api", _SUB_BACKENDS),
        sub_model=values.get("RLM_SUB_MODEL"),
        sub_timeout_seconds=_parse_number(values, "RLM_SUB_TIMEOUT", 300, minimum=0.01),
        max_llm_tokens=int(_parse_number(values, "RLM_MAX_LLM_TOKENS", 5_000_000)),
        base_url=values.get("ANTHROPIC_BASE_URL"),
        api_key=values.get("ANTHROPIC_API_KEY"),
        auth_token=values.get("ANTHROPIC_AUTH_TOKEN") if "ANTHROPIC_BASE_URL" in values else None,
    )


def _list_env_files(config_dir: Path, env_file: str | None) -> list[Path]:
    """Return the paths of the .env files, lowest precedence first."""
    paths = []
    package_directory = Path(__file__).resolve().parent
    if package_directory.parent.name == "src" and (package_directory.parents[1] / "pyproject.toml").is_file():
        paths.append(package_directory.parents[1] / ".env")
    paths.append(config_dir / ".env")
    if env_file:
        explicit_path = Path(os.path.expanduser(env_file))
        if not explicit_path.is_file():
            raise UsageError(f"--env-file {env_file}: no such file.")
        paths.append(explicit_path)
    return paths


def _read_env_file(path: Path) -> Mapping[str, str | None]:
    try:
        return dotenv_values(path, encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UsageError(f"Cannot read the settings in {path} as UTF-8 text: {error}") from None


def _parse_flag(values: Mapping[str, str], name: str) -> bool:
    value = values.get(name, "off").lower()
    if value not in _TRUE_VALUES + _FALSE_VALUES:
        raise UsageError(f"{name} must be on or off, not {values[name]!r}.")
    return value in _TRUE_VALUES


def _parse_choice(values: Mapping[str, str], name: str, default: str, choices: tuple[str, ...]) -> str:
    value = values.get(name, default)
    for choice in choices:
        if choice.lower() == value.lower():
            return choice
    raise UsageError(f"{name} must be {', '.join(choices[:-1])} or {choices[-1]}, not {value!r}.")


def _parse_number(values: Mapping[str, str], name: str, default: float, minimum: float = 1) -> float:
    with contextlib.suppress(ValueError):
        number = float(values.get(name, default))
        if minimum <= number < _MAX_NUMBER:
            return number
    raise UsageError(
        f"{name} must be a number of at least {minimum:g} and below {_MAX_NUMBER:,.0f}, not {values[name]!r}."
    )


def _parse_directory(values: Mapping[str, str], name: str, default: Path) -> Path:
    return _parse_absolute_path(name, values[name]) if name in values else default.resolve()


def _parse_absolute_path(name: str, value: str) -> Path:
    # A relative path would depend on the working directory of the client that starts the server.
    path = Path(os.path.expanduser(value))
    if not path.is_absolute():
        raise UsageError(f"{name} must be an absolute path, not {value!r}.")
    return path.resolve()
