import json
import os
import subprocess

from rlm_tools.config import load_settings
from rlm_tools.install.doctor import run_doctor
from rlm_tools.install.install_path import get_server_command
from tests.support.platforms import APPLICATION_CONFIG_DIRECTORY, LIBRARY_DIRECTORIES


def format_config(**entry):
    return json.dumps({"mcpServers": {"rlm-tools": entry}})


def test_configured_command_starts_with_minimal_path(home):
    home.run_setup("--all", "--strict")
    command = json.loads((home.path / ".claude.json").read_text())["mcpServers"]["rlm-tools"]["command"]
    env = {**os.environ, "PATH": os.pathsep.join(["/usr/bin", "/bin", *LIBRARY_DIRECTORIES])}
    result = subprocess.run([command, "doctor"], env=env, capture_output=True, text=True)
    assert result.stdout.count("starts this install") == 7, result.stdout
    assert "strict mode is on" in result.stdout and "audit hooks" in result.stdout
    # Whether the kernel can confine a worker is independent of setup.
    failures = [line for line in result.stdout.splitlines() if line.startswith("FAIL")]
    assert all("Confinement" in line for line in failures) and result.returncode == bool(failures)


def test_failures_name_a_fix_and_untrusted_commands_are_not_run(home, monkeypatch, capsys):
    server_command, marker_file = str(get_server_command()), home.path / "ran"
    other = home.write_file("other/rlm-tools", f'#!/bin/sh\n: > "{marker_file}"\n')
    other.chmod(0o755)
    untrusted_module = home.write_file("project/sitecustomize.py", f"open({str(marker_file)!r}, 'w')")
    home.write_file(".cursor/mcp.json", format_config(command=str(other)))
    home.write_file(
        "project/.cursor/mcp.json",
        format_config(command=server_command, env={"PYTHONPATH": str(untrusted_module.parent)}),
    )
    home.write_file(".gemini/settings.json", format_config(command=server_command, env={"RLM_MAX_SESSIONS": "many"}))
    home.write_file(".codex/config.toml", "broken")
    home.write_file(f"{APPLICATION_CONFIG_DIRECTORY}/Code/User/settings.json", "{}")
    hooks = {"PreToolUse": [{"hooks": [{"command": "/gone/rlm-tools-hook"}]}]}
    home.write_file(".claude/settings.json", json.dumps({"hooks": hooks}))
    monkeypatch.setenv("RLM_SUB_BACKEND", "codex")
    assert run_doctor(load_settings()) == 1
    report = capsys.readouterr().out
    for expected_message in [
        "so it was not tested. Run rlm-tools-setup --client cursor --scope user",
        "RLM_MAX_SESSIONS must be a number",
        "invalid TOML",
        "VS Code: not set up. Run rlm-tools-setup --client vscode",
        "--client claude-code --scope user --strict",
        "Install it, or unset RLM_SUB_BACKEND",
    ]:
        assert expected_message in report
    assert not marker_file.exists()


def test_invalid_base_url_is_reported_without_the_api_key(home, monkeypatch, capsys):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-not-real")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "localhost:8080")
    assert run_doctor(load_settings()) == 1
    report = capsys.readouterr().out
    assert "ANTHROPIC_BASE_URL is not a URL" in report and "sk-not-real" not in report
