"""The limits of one session. The field names are the optional arguments of rlm_start."""

from dataclasses import asdict, dataclass

from rlm_tools.errors import UsageError

_VALID_RANGES = {
    "max_output_chars": (100, 1_000_000),
    "max_llm_calls": (0, 1_000_000),
    "max_execute_calls": (1, 1_000_000_000),
    "execution_timeout_seconds": (0.01, 86_400),
}


@dataclass(frozen=True)
class SessionLimits:
    max_output_chars: int = 15000
    max_llm_calls: int = 50
    max_execute_calls: int = 500
    execution_timeout_seconds: float = 30

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            minimum, maximum = _VALID_RANGES[name]
            if not minimum <= value <= maximum:
                raise UsageError(f"{name} must be from {minimum} to {maximum}, not {value}.")
