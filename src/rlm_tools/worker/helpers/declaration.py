"""Each helper is declared once. Its argument handling, its manual and the tool description derive from that."""

import dataclasses
import functools
import inspect
import operator
import threading
import time
from collections.abc import Callable, Mapping, Sized
from typing import Any, TypeVar

from rlm_tools.common.formatting import find_close_matches
from rlm_tools.errors import UsageError
from rlm_tools.ipc.messages.worker import MAX_TIMINGS
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.file_filter import FILTER_ALIASES, FILTER_MANUAL, FileFilter
from rlm_tools.worker.output.results import Result

_Function = TypeVar("_Function", bound=Callable[..., object])
_PATH_ALIASES = dict.fromkeys(
    ("file", "file_path", "filepath", "filename", "dir", "directory", "folder", "root", "paths"), "path"
)
_FILTER_PARAMETER = "file_filter"
_FILTER_KEYWORDS = inspect.signature(FileFilter).parameters

HELPERS: dict[str, "Helper"] = {}


@dataclasses.dataclass(eq=False)
class Helper:
    """A declared helper. `helper` documents the fields."""

    function: Callable[..., object]
    core_summary: str | None
    result_shape: str
    aliases: Mapping[str, str]
    hidden_parameters: tuple[str, ...]
    guessed_names: tuple[str, ...]
    forwards_to: "Helper | None"
    is_reading: bool

    def __post_init__(self) -> None:
        self.name = self.function.__name__
        declared_parameters = list(inspect.signature(self.function).parameters.values())[1:]
        self._parameters: dict[str, inspect.Parameter] = {}
        self._all_aliases: dict[str, str] = {}
        self._inherited_parameters: set[str] = set()
        self.has_file_filter: bool = False
        for parameter in declared_parameters:
            if parameter.name == _FILTER_PARAMETER:
                self._inherit_parameters(_FILTER_KEYWORDS, FILTER_ALIASES)
                self.has_file_filter = True
            elif parameter.kind is parameter.VAR_KEYWORD and self.forwards_to:
                self._inherit_parameters(self.forwards_to._parameters, self.forwards_to._all_aliases)
                self.has_file_filter = self.forwards_to.has_file_filter
            else:
                self._parameters[parameter.name] = parameter
        self._all_aliases.update(self.aliases)
        self.signature = inspect.Signature(
            [parameter.replace(annotation=parameter.empty) for parameter in self._parameters.values()]
        )

    def _inherit_parameters(self, parameters: Mapping[str, inspect.Parameter], aliases: Mapping[str, str]) -> None:
        self._all_aliases.update(aliases)
        for name, parameter in parameters.items():
            if name not in self._parameters and name not in self.aliases:
                self._parameters[name] = parameter
                self._inherited_parameters.add(name)

    @property
    def call_form(self) -> str:
        """The signature without default values, hidden parameters and inherited keywords: `grep(pattern,path=)`."""
        words = [
            name if self._is_required(name) else f"{name}="
            for name in self._parameters
            if name not in self.hidden_parameters and name not in self._inherited_parameters
        ]
        return f"{self.name}({','.join(words)})"

    @property
    def short_signature(self) -> str:
        return f"{self.call_form}->{self.result_shape}" if self.result_shape else self.call_form

    @property
    def manual(self) -> str:
        lines = [f"{self.name}{self.signature}", inspect.getdoc(self.function) or ""]
        if self.has_file_filter:
            lines.append(FILTER_MANUAL)
        if self.aliases:
            lines.append(f"Also takes {', '.join(f'{alias} for {name}' for alias, name in self.aliases.items())}.")
        return "\n".join(lines)

    def bind_context(self, helper_context: HelperContext) -> Callable[..., object]:
        """Return the function that the session's code calls."""

        def call_helper(*arguments: object, **keywords: object) -> object:
            start_ns = time.time_ns()
            result_length = -1
            try:
                result = self._call_collecting_notices(helper_context, self._bind_arguments(arguments, keywords))
                result_length = len(result) if isinstance(result, Sized) else 0
                return result
            finally:
                if len(helper_context.timings) < MAX_TIMINGS:
                    helper_context.timings.append((self.name, start_ns, time.time_ns(), result_length))

        functools.update_wrapper(call_helper, self.function, assigned=("__name__", "__qualname__", "__doc__"))
        call_helper.__dict__.update(__signature__=self.signature, helper=self)
        return call_helper

    def _call_collecting_notices(self, helper_context: HelperContext, arguments: dict[str, Any]) -> object:
        """Attach the notices that the call adds to its result. They also stay pending, in case nothing prints it."""
        if threading.current_thread() is not threading.main_thread():
            return self.function(helper_context, **arguments)
        workspace = helper_context.workspace
        earlier_notices = workspace.notices
        notices: dict[str, None] = {}
        workspace.notices = notices
        try:
            result = self.function(helper_context, **arguments)
        finally:
            workspace.notices = earlier_notices
            earlier_notices.update(notices)
        if isinstance(result, Result):
            result.notices = list(notices)
        return result

    def _bind_arguments(self, arguments: tuple[object, ...], keywords: dict[str, object]) -> dict[str, Any]:
        """Resolve aliases and check types. None for an optional parameter selects its default."""
        resolved_keywords = {self._resolve_keyword(keyword): value for keyword, value in keywords.items()}
        try:
            bound_arguments = self.signature.bind(*arguments, **resolved_keywords).arguments
        except TypeError as error:
            raise UsageError(f"{self.name}: {error}. Use {self.name}{self.signature}") from None
        values: dict[str, Any] = {
            name: self._convert_argument(name, value)
            for name, value in bound_arguments.items()
            if value is not None or self._is_required(name)
        }
        if self.has_file_filter:
            filter_names = self._inherited_parameters.intersection(_FILTER_KEYWORDS, values)
            values[_FILTER_PARAMETER] = FileFilter(**{name: values.pop(name) for name in filter_names})
        return values

    def _resolve_keyword(self, keyword: str) -> str:
        if keyword in self._parameters:
            return keyword
        name = self._all_aliases.get(keyword) or _PATH_ALIASES.get(keyword)
        if name is not None and name in self._parameters:
            return name
        hint = "".join(f" Did you mean {name}=?" for name in find_close_matches(keyword, self._parameters, 1))
        raise UsageError(f"{self.name} has no {keyword}=.{hint} Use {self.name}{self.signature}")

    def _is_required(self, name: str) -> bool:
        return self._parameters[name].default is inspect.Parameter.empty

    def _convert_argument(self, name: str, value: Any) -> object:
        annotation = self._parameters[name].annotation
        if annotation in (int, int | None):
            try:
                return int(value) if isinstance(value, str) else operator.index(value)
            except (TypeError, ValueError):
                raise self._create_type_error(name, "an integer", value) from None
        if annotation in (str, str | None) and not isinstance(value, str):
            raise self._create_type_error(name, "a string", value)
        return value

    def _create_type_error(self, name: str, expected_type: str, value: object) -> UsageError:
        return UsageError(
            f"{self.name}: {name} must be {expected_type}, not {type(value).__name__}. Use {self.name}{self.signature}"
        )


def helper(
    *,
    core: str | None = None,
    result_shape: str = "",
    aliases: Mapping[str, str] | None = None,
    hidden_parameters: tuple[str, ...] = (),
    guessed_names: tuple[str, ...] = (),
    forwards_to: Callable[..., object] | None = None,
    is_reading: bool = True,
) -> Callable[[_Function], _Function]:
    """Declare a helper. Its first parameter is the `HelperContext`, and its docstring is its manual.

    A keyword-only parameter `file_filter: FileFilter` stands for the keywords tests, glob, exclude and ignored.

    core: makes it a core helper, which the description of rlm_execute lists with this short text, possibly "".
    result_shape: the shape of the result, for the short signature.
    aliases: other accepted keywords, each with the parameter that it stands for.
    hidden_parameters: parameters omitted from the short signature and the tool description.
    guessed_names: wrong helper names for which the error suggests this helper.
    forwards_to: a helper whose other keywords this one accepts and forwards, through a last parameter `**options`.
    is_reading: False if a call changes the session or spends the model budget. As a statement of its own, such a call
        prints nothing, and its failure stops the execution.
    """

    def declare_helper(function: _Function) -> _Function:
        HELPERS[function.__name__] = Helper(
            function=function,
            core_summary=core,
            result_shape=result_shape,
            aliases=aliases or {},
            hidden_parameters=hidden_parameters,
            guessed_names=guessed_names,
            forwards_to=HELPERS[forwards_to.__name__] if forwards_to else None,
            is_reading=is_reading,
        )
        return function

    return declare_helper


def find_similar_helpers(name: str) -> list[Helper]:
    """Return the helpers that the undefined `name` may have meant."""
    guessed_helpers = [declaration for declaration in HELPERS.values() if name in declaration.guessed_names]
    return guessed_helpers or [HELPERS[similar_name] for similar_name in find_close_matches(name, HELPERS, 2)]


def require_minimum(minimum: int, **arguments: int | None) -> None:
    for name, value in arguments.items():
        if value is not None and value < minimum:
            raise UsageError(f"{name} must be at least {minimum}, not {value}.")
