"""Which paths may be opened as a root."""

import os
import re

import pytest

from rlm_tools import platforms
from rlm_tools.config import load_settings
from rlm_tools.errors import AccessDeniedError, PathNotFoundError
from rlm_tools.workspace.root_policy import open_root
from tests.support.access import SOURCE_WITH_CANARY, find_revealing_calls
from tests.support.harness import git, write_files
from tests.support.platforms import IS_WINDOWS

HOME_FILES = [
    *(".bashrc", ".ssh/config", ".aws/credentials", ".aws/sso/cache/a.json", ".m2/settings.xml", ".codex/config.toml"),
    *(".config/rlm-tools/.env", ".config/tool/config.toml", ".config/tool/plugins/a.lua", ".config/user-dirs.dirs"),
    *(".cargo/registry/src/serde/lib.rs", "AppData/Roaming/gcloud/a", "Library/Application Support/Firefox/Profiles/a"),
    *("project/a", "project2/a", "notes.txt"),
]


@pytest.fixture(autouse=True)
def populate_home(private_home):
    write_files(private_home, dict.fromkeys(HOME_FILES, ""))


def list_allowed_paths(paths):
    allowed_paths = []
    for path in paths:
        try:
            open_root(str(path), load_settings())
        except AccessDeniedError:
            continue
        allowed_paths.append(path)
    return allowed_paths


def test_credential_and_configuration_paths_are_denied(private_home):
    denied_paths = [private_home.anchor, "~", "~/..", "~/.ssh", "~/.SSH", "~/.aws/sso", "~/.bashrc"]
    denied_paths += ["~/.m2", "~/.codex", "~/.codex/config.toml", "~/.config", "~/.config/user-dirs.dirs"]
    denied_paths += ["~/.config/tool", "~/.config/tool/config.toml", "~/AppData/Roaming/gcloud"]
    denied_paths += [] if IS_WINDOWS else ["/etc", "/proc/self", "/dev"]
    denied_paths += ["~/Library/Application Support/Firefox/Profiles"]
    allowed_paths = ["~/project", "~/notes.txt", "~/.cargo/registry/src/serde", "~/.config/tool/plugins"]
    assert list_allowed_paths(denied_paths + allowed_paths) == allowed_paths


def test_configuration_directory_opens_as_work_tree_or_launch_directory(private_home, monkeypatch):
    git(private_home / ".config/tool", "init", "-q")
    git(private_home / ".aws", "init", "-q")
    monkeypatch.chdir(private_home / ".codex")
    allowed_paths = ["~/.config/tool", "~/.config/tool/config.toml", "~/.codex", "~/.codex/config.toml"]
    assert list_allowed_paths([*allowed_paths, "~/.m2", "~/.aws"]) == allowed_paths


def test_symlinked_configuration_directory_is_denied_under_both_names(private_home, root):
    (private_home / ".gradle").symlink_to(root)
    assert list_allowed_paths(["~/.gradle", root]) == []


def test_denylist_applies_inside_allowed_roots(private_home, monkeypatch):
    paths = ["~/project", "~/.aws", "~/.aws/sso", "~/.m2", "~/.config", "~/.ssh"]
    monkeypatch.setenv("RLM_ALLOWED_ROOTS", "~")
    assert list_allowed_paths(paths) == ["~/project"]
    monkeypatch.setenv("RLM_ALLOWED_ROOTS", private_home.anchor)
    assert list_allowed_paths([*paths, "~", *platforms.SYSTEM_PATHS]) == ["~/project"]
    monkeypatch.setenv("RLM_ALLOWED_ROOTS", os.pathsep.join(["~", "~/.aws", "~/.m2"]))
    assert list_allowed_paths(paths) == ["~/project", "~/.aws", "~/.aws/sso", "~/.m2"]


def test_home_named_in_allowed_roots_withholds_credential_directories(open_session, private_home, monkeypatch):
    monkeypatch.setenv("RLM_ALLOWED_ROOTS", "~")
    write_files(private_home, {".aws/sso/cache/a.py": SOURCE_WITH_CANARY, "notes.txt": "text"})
    session = open_session(path=private_home)
    assert find_revealing_calls(session, ".aws/sso/cache/a.py") == []
    assert session.run("read_file('notes.txt')") == "text"


def test_allowed_roots_apply_to_the_resolved_path(private_home, root, monkeypatch):
    (private_home / "project/outside").symlink_to(root)
    monkeypatch.setenv("RLM_ALLOWED_ROOTS", "~/project")
    assert open_root("~/project", load_settings()).path == str(private_home / "project")
    for path in ("~/project2", "~/project/outside"):
        with pytest.raises(AccessDeniedError, match="RLM_ALLOWED_ROOTS allows only"):
            open_root(path, load_settings())


def test_git_directory_is_denied_under_any_name(root, tmp_path):
    git(root, "init", "-q", f"--separate-git-dir={tmp_path / 'repository'}")
    assert list_allowed_paths([root, root / ".git", tmp_path / "repository", tmp_path / "repository/config"]) == [root]


def test_missing_root_suggests_a_similar_name(root):
    with pytest.raises(PathNotFoundError, match=re.escape(f"Did you mean {root}")):
        open_root(str(root)[:-1], load_settings())


def test_existing_name_with_a_tilde_is_not_expanded(root, monkeypatch):
    (root / "~root").mkdir()
    monkeypatch.chdir(root)
    assert open_root("~root", load_settings()).path == str(root / "~root")
