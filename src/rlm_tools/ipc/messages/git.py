"""Git requests from a worker to the server. Each `path` is relative to the root; "" is the root itself."""

from typing import Literal

from rlm_tools.ipc.messages.base import Message, Request

OmissionReason = Literal["withheld", "truncated", "filtered"]


class Commit(Message):
    """The field names are keys in the rows of git_log and git_blame."""

    commit: str
    date: str
    author: str
    subject: str


class LineRange(Message):
    """Inclusive, and counted from 1."""

    start_line: int
    end_line: int


class GitLogResponse(Message):
    """Newest commit first."""

    commits: list[Commit]
    notices: list[str]


class GitLogRequest(Request[GitLogResponse]):
    """List the commits that change `path`. An empty string disables a filter."""

    path: str
    max_count: int
    ref: str = ""
    pickaxe: str = ""
    since: str = ""
    until: str = ""
    author: str = ""
    grep: str = ""


class LineLogEntry(Message):
    """The commit's hunks are the next `patch_size` bytes of `GitLineLogResponse.patches`."""

    commit: Commit
    body: str
    patch_size: int
    is_withheld: bool


class GitLineLogResponse(Message):
    """Newest commit first."""

    entries: list[LineLogEntry]
    patches: bytes
    notices: list[str]


class GitLineLogRequest(Request[GitLineLogResponse]):
    """List the commits of `log` that change `line_ranges`.

    The line numbers are those of the log's first commit, or of the work tree if that is HEAD and `may_use_work_tree`.
    """

    log: GitLogRequest
    line_ranges: list[LineRange]
    may_use_work_tree: bool = True

    @property
    def path(self) -> str:
        return self.log.path


class BlameSpan(Message):
    """Consecutive lines last changed by `commit_id`, a key of `GitBlameResponse.commits`."""

    commit_id: str
    start_line: int
    line_count: int


class GitBlameResponse(Message):
    """The spans cover the requested lines, in any order. `commits` is ordered newest first."""

    spans: list[BlameSpan]
    commits: dict[str, Commit]
    notices: list[str]


class GitBlameRequest(Request[GitBlameResponse]):
    """Blame lines of the work tree, numbered as git numbers them."""

    path: str
    line_ranges: list[LineRange]


class FilePatch(Message):
    """One changed file. Its patch is the next `patch_size` bytes of `GitPatchResponse.patches`."""

    status: str
    old_path: str
    new_path: str
    patch_size: int
    omission_reason: OmissionReason | None


class GitPatchResponse(Message):
    """`old_commit` is "" if there is none, and `new_commit` is "" for the work tree or the index.

    `heading` is the commit's header and message, for a GitShowRequest.
    """

    files: list[FilePatch]
    patches: bytes
    old_commit: str
    new_commit: str
    notices: list[str]
    untracked_paths: tuple[str, ...] = ()
    heading: str = ""


class GitDiffRequest(Request[GitPatchResponse]):
    """Compare the work tree, or the index if `staged`, with `ref`. A range in `ref` compares two commits."""

    path: str
    ref: str
    staged: bool


class GitFileResponse(Message):
    """The content of a file at a commit."""

    content: bytes
    notices: list[str]


class GitShowRequest(Request[GitPatchResponse | GitFileResponse]):
    """Get the patch of commit `ref`, or the content of `path` at `ref` if `prefer_content` and `path` is a file."""

    path: str
    ref: str
    prefer_content: bool


class CommittedFile(Message):
    """The content is the next `size` bytes of `GitReadFilesResponse.contents`."""

    path: str
    size: int
    omission_reason: OmissionReason | None


class GitReadFilesResponse(Message):
    """Has no entry for a path that is not a regular file at the commit."""

    files: list[CommittedFile]
    contents: bytes
    notices: list[str]


class GitReadFilesRequest(Request[GitReadFilesResponse]):
    """Get the contents of `file_paths` at commit `ref`, in the repository that contains `path`."""

    path: str
    ref: str
    file_paths: list[str]


class GitFindFilesResponse(Message):
    """Omits binary and withheld files."""

    paths: list[str]
    notices: list[str]


class GitFindFilesRequest(Request[GitFindFilesResponse]):
    """List the files under `path` that contain the whole word `word` at commit `ref`, or all if it is ""."""

    path: str
    ref: str
    word: str


GitRequest = (
    GitLogRequest
    | GitLineLogRequest
    | GitBlameRequest
    | GitDiffRequest
    | GitShowRequest
    | GitReadFilesRequest
    | GitFindFilesRequest
)
GitResponse = (
    GitLogResponse
    | GitLineLogResponse
    | GitBlameResponse
    | GitPatchResponse
    | GitFileResponse
    | GitReadFilesResponse
    | GitFindFilesResponse
)
