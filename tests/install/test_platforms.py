"""Config locations and shell quoting on macOS and Windows, selected through `sys.platform`."""

import sys

import pytest

from rlm_tools.install.clients import get_clients
from rlm_tools.install.shell_quoting import format_command


def test_xdg_config_home_does_not_move_application_configs_on_macos(home, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home.path / "xdg"))
    monkeypatch.setattr(sys, "platform", "darwin")
    clients = get_clients()
    support_directory = home.path / "Library/Application Support"
    assert clients["vscode"].get_config_paths("user") == [support_directory / "Code/User/mcp.json"]
    assert clients["claude-desktop"].get_config_paths("user")[0].parent == support_directory / "Claude"


@pytest.mark.parametrize(
    ("platform", "msystem", "path", "expected"),
    [
        ("win32", "", r"C:\tools\rlm-tools.exe", r"C:\tools\rlm-tools.exe doctor"),
        ("win32", "", r"C:\Ada O'Neil\$x\rlm-tools.exe", r"& 'C:\Ada O''Neil\$x\rlm-tools.exe' doctor"),
        ("win32", "MINGW64", r"C:\tools\rlm-tools.exe", r"'C:\tools\rlm-tools.exe' doctor"),
        ("darwin", "", "/my tools/rlm-tools", "'/my tools/rlm-tools' doctor"),
    ],
)
def test_commands_are_quoted_for_the_platform_shell(monkeypatch, platform, msystem, path, expected):
    monkeypatch.setenv("MSYSTEM", msystem)
    monkeypatch.setattr(sys, "platform", platform)
    assert format_command(path, "doctor") == expected
