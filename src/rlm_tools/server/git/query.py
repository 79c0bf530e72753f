"""The state that all git queries share during one request."""

from collections.abc import Iterable

from rlm_tools.server.git.repository import Repository
from rlm_tools.server.git.secret_filter import SecretFilter
from rlm_tools.workspace.secret_policy import SecretPolicy

SHORT_ID_CHARS = 10


class GitQuery:
    """A query about `path`, a file or directory relative to the root."""

    def __init__(self, repository: Repository, policy: SecretPolicy, path: str) -> None:
        self.repository = repository
        self.runner = repository.runner
        self.secret_policy = policy
        self.secret_filter = SecretFilter(repository, policy)
        self.path = path
        self.git_path = repository.to_git_path(path)
        self.pathspec = ["--", self.git_path] if self.git_path else ["--"]
        self.notices: list[str] = []

    def report_shallow_boundary(self, commit_ids: Iterable[str]) -> bool:
        """Add a notice if one of `commit_ids` is the oldest commit of a shallow clone. Return whether one is."""
        boundary_ids = self.repository.shallow_commits.intersection(commit_ids)
        if boundary_ids:
            short_id = min(boundary_ids)[:SHORT_ID_CHARS]
            self.notices.append(
                f"History is truncated: in this shallow clone, {short_id} includes all earlier commits."
            )
        return bool(boundary_ids)
