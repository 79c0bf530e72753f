"""Helpers that act on the session itself."""

import inspect

from rlm_tools.common.formatting import join_truncated, pluralize
from rlm_tools.errors import UsageError
from rlm_tools.ipc.messages.server import ListCitationsRequest, LoadSessionRequest, SaveSessionRequest, UsageRequest
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import HELPERS, find_similar_helpers, helper
from rlm_tools.worker.helpers.symbol_query import get_symbol_index
from rlm_tools.worker.output import pager
from rlm_tools.worker.output.results import Row


@helper(is_reading=False, guessed_names=("save",))
def save_session(helper_context: HelperContext, name: str) -> str:
    """Save the variables and evidence under a name for this root, replacing an earlier save of that name.
    The reply names whatever cannot be restored, such as a generator or a closure.
    """
    citations = helper_context.send_request(ListCitationsRequest()).citations
    snapshot = helper_context.dump_snapshot([citation.to_row() for citation in citations])
    is_empty = not snapshot.variable_names and not snapshot.evidence
    helper_context.send_request(SaveSessionRequest(name, is_empty, snapshot.data))
    if snapshot.losses:
        helper_context.workspace.add_notice(snapshot.describe_losses())
    variable_count = pluralize(len(snapshot.variable_names), "variable")
    return f"Saved {variable_count} and {pluralize(len(snapshot.evidence), 'citation')}."


@helper(is_reading=False, guessed_names=("load", "restore_session", "resume_session", "list_sessions"))
def load_session(helper_context: HelperContext, name: str) -> str:
    """Restore what save_session saved, in any later session on this root.
    Its variables replace those of the same name; the others stay.
    """
    snapshot = helper_context.load_snapshot(helper_context.send_request(LoadSessionRequest(name)).snapshot)
    if snapshot.losses:
        helper_context.workspace.add_notice(snapshot.describe_losses())
    citation_count = pluralize(len(helper_context.send_request(ListCitationsRequest()).citations), "citation")
    return f"Loaded {join_truncated(snapshot.variable_names) or 'no variables'}; {citation_count} recorded."


@helper()
def more(helper_context: HelperContext) -> str:
    """The next page of truncated output or of a summarized result."""
    return pager.get_next_page()


@helper(aliases={"name": "helper"}, guessed_names=("helpers", "list_helpers"))
def help(helper_context: HelperContext, helper: object = None) -> str:
    """A helper's manual, or the signatures of all helpers."""
    if helper is None:
        return "\n".join(declaration.short_signature for declaration in HELPERS.values())
    if isinstance(helper, str) and helper not in HELPERS:
        names = [declaration.name for declaration in find_similar_helpers(helper)] or HELPERS
        raise UsageError(f"There is no helper {helper!r}. Try {', '.join(names)}.")
    declaration = HELPERS[helper] if isinstance(helper, str) else getattr(helper, "helper", None)
    if declaration:
        return declaration.manual
    return inspect.getdoc(helper) or "No manual."


@helper(guessed_names=("variables", "show_vars", "status"))
def usage(helper_context: HelperContext) -> Row:
    """The budgets used, the variables and their types, the state of the text index ("building", "ready" or "failed")
    and of the symbol index (also "on demand"), and the layers of confinement in force.
    """
    helper_context.workspace.get_file_list()
    variables = {name: type(value).__name__ for name, value in helper_context.get_variables().items()}
    counters = helper_context.send_request(UsageRequest())
    return Row(
        execute_calls=counters.execute_calls,
        max_execute_calls=counters.max_execute_calls,
        **vars(counters.llm),
        variables=variables,
        index=helper_context.workspace.index_state.status,
        symbols=str(get_symbol_index(helper_context).get_status()),
        confinement=list(helper_context.confinement),
    )
