"""The `rlm-tools` command and its settings."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from rlm_tools.config import load_settings
from rlm_tools.errors import UsageError
from tests.support.harness import write_files
from tests.support.platforms import CACHE_DIRECTORY, CONFIG_DIRECTORY

CHECKOUT = Path(__file__).parents[2]


def run_cli(*arguments, stdin=""):
    process = subprocess.run(
        [sys.executable, "-m", "rlm_tools", *arguments], input=stdin, capture_output=True, text=True
    )
    return process.returncode, process.stdout + process.stderr


def test_exec_prints_the_reply_and_reports_errors_in_its_exit_status(root):
    write_files(root, {"a.txt": "X"})
    assert run_cli("exec", root, "-", stdin="read_file('a.txt')") == (0, "X\n")
    assert run_cli("exec", root, "1 / 0")[0] == 1
    assert run_cli("exec", root / "b", "1") == (2, f"rlm-tools: {root / 'b'} does not exist.\n")


def test_index_builds_the_cache_ahead_of_time(root, private_home):
    write_files(root, {"a.txt": "some text"})
    status, text = run_cli("index", root)
    assert (
        status == 0 and text.startswith("Indexed 1 file:") and list(private_home.glob(f"{CACHE_DIRECTORY}/roots/*/*"))
    )


def test_environment_overrides_env_file_which_overrides_config_directory(private_home, root, monkeypatch):
    user_settings = "RLM_MAX_SESSIONS=1\nRLM_SUB_MODEL=a\nRLM_CACHE_DIR=~/mine\n"
    write_files(private_home / CONFIG_DIRECTORY, {".env": user_settings})
    write_files(root, {"explicit.env": "\ufeff# Mine\r\nexport RLM_MAX_SESSIONS=2\r\nRLM_SUB_MODEL='b' # Small\r\n"})
    write_files(root, {".env": "ANTHROPIC_BASE_URL=http://127.0.0.1:1\n"})
    monkeypatch.chdir(root)
    monkeypatch.setenv("RLM_MAX_SESSIONS", "3")
    settings = load_settings("explicit.env")
    assert (settings.max_sessions, settings.sub_model, settings.base_url) == (3, "b", None)
    assert settings.cache_dir == private_home / "mine"


@pytest.mark.parametrize(
    "setting",
    [
        "RLM_MAX_SESSIONS=0",
        "RLM_ALLOW_SECRETS=maybe",
        "RLM_CACHE_DIR=here",
        "RLM_SUB_BACKEND=other",
        "RLM_LOG_LEVEL=loud",
    ],
)
def test_invalid_setting_is_named_in_the_error(monkeypatch, setting):
    name, value = setting.split("=")
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=name):
        load_settings()


def test_env_example_lists_every_setting_and_changes_none():
    def find_setting_names(file):
        return set(re.findall(r"\b(?:RLM|ANTHROPIC|OTEL)_[A-Z_]+", (CHECKOUT / file).read_text()))

    assert find_setting_names(".env.example") >= find_setting_names("src/rlm_tools/config.py")
    assert load_settings(str(CHECKOUT / ".env.example")) == load_settings()


def test_code_argument_is_utf8_in_an_ascii_locale(root, monkeypatch):
    for name, value in {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}.items():
        monkeypatch.setenv(name, value)
    assert run_cli("exec", root, "ord('é')") == (0, "233\n")
