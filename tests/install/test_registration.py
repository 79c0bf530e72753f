import inspect
import json
import os
import re
import stat
import tomllib

import pytest

from rlm_tools import config
from rlm_tools.errors import UsageError
from rlm_tools.install import jsonc_editor
from rlm_tools.install.install_path import get_server_command
from rlm_tools.install.text_file import TextFile
from tests.support.platforms import APPLICATION_CONFIG_DIRECTORY, has_mode, requires_permission_bits

COMMAND = str(get_server_command())
CURSOR = ("--client", "cursor")
CODEX = ("--client", "codex")
CONFIG_PATHS = {
    "claude-code": (".claude.json", ".mcp.json"),
    "codex": (".codex/config.toml", ".codex/config.toml"),
    "gemini": (".gemini/settings.json", ".gemini/settings.json"),
    "cursor": (".cursor/mcp.json", ".cursor/mcp.json"),
    "vscode": (f"{APPLICATION_CONFIG_DIRECTORY}/Code/User/mcp.json", ".vscode/mcp.json"),
    "windsurf": (".config/devin/mcp_config.json", ".devin/mcp_config.json"),
    "claude-desktop": (f"{APPLICATION_CONFIG_DIRECTORY}/Claude/claude_desktop_config.json", None),
}


def read_entry(path, section="mcpServers"):
    if path.suffix == ".toml":
        return tomllib.loads(path.read_text())["mcp_servers"]["rlm-tools"]
    return jsonc_editor.parse_config(path.read_text())[section]["rlm-tools"]


@pytest.mark.parametrize("scope", ["user", "project"])
def test_setup_registers_all_clients_without_api_key_and_uninstall_reverts(home, monkeypatch, scope):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-not-real")
    before = home.read_files()
    args = ("--all", "--scope", scope, "--skill", "--strict", "--write-policy", "CLAUDE.md")
    assert home.run_setup(*args).returncode == 0
    for name, (user, project) in CONFIG_PATHS.items():
        if path := home.path / user if scope == "user" else project and home.project / project:
            assert read_entry(path, "servers" if name == "vscode" else "mcpServers")["command"] == COMMAND
    installed = home.read_files()
    assert not any(b"sk-not-real" in data for data in installed.values() if data)
    assert home.run_setup(*args).returncode == 0
    assert home.read_files() == installed
    assert home.run_setup("--uninstall", "--scope", scope).returncode == 0
    assert home.read_files() == before


def test_entries_load_tools_eagerly_and_forward_variables(home):
    home.run_setup("--all")
    assert read_entry(home.path / ".claude.json")["alwaysLoad"] is True
    assert has_mode(home.path / ".claude.json", 0o600)
    codex = read_entry(home.path / ".codex/config.toml")
    assert codex["omit_tools_from"] == ["deferred", "code_mode"]
    settings = set(re.findall(r'"((?:RLM|ANTHROPIC)_[A-Z_]+)"', inspect.getsource(config)))
    assert "ANTHROPIC_API_KEY" in settings and settings <= set(codex["env_vars"])
    assert read_entry(home.path / ".gemini/settings.json")["env"] == {"ANTHROPIC_API_KEY": "$ANTHROPIC_API_KEY"}


def test_only_detected_clients_are_configured_at_overridden_paths(home, monkeypatch):
    for variable in ("CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        (home.path / variable).mkdir()
        monkeypatch.setenv(variable, str(home.path / variable))
    home.write_file(".codeium/windsurf/mcp_config.json", "")
    home.run_setup()
    written = {path.relative_to(home.path).as_posix() for path, data in home.read_files().items() if data}
    assert written == {
        "CODEX_HOME/config.toml",
        "CLAUDE_CONFIG_DIR/.claude.json",
        ".codeium/windsurf/mcp_config.json",
    }


def test_with_no_client_the_policy_is_written_and_the_snippet_printed(home):
    result = home.run_setup("--write-policy", "CLAUDE.md")
    assert result.returncode == 0
    assert json.loads(result.stdout) == {"mcpServers": {"rlm-tools": {"command": COMMAND, "args": []}}}
    assert "rlm_start" in (home.project / "CLAUDE.md").read_text()


@pytest.mark.parametrize(
    ("client", "content", "cause"),
    [
        ("cursor", '{\n// note\n"mcpServers": {', "line 3"),
        ("cursor", "{,}", "invalid JSON"),
        ("cursor", "{} /* open", "invalid JSON"),
        ("cursor", "[]", "the top level must be an object"),
        ("cursor", '{"mcpServers": []}', "mcpServers must be an object"),
        ("cursor", '{"mcpServers": {"rlm-tools": {"url": "x"}}}', "remote server"),
        ("cursor", b'{"a": 1}     \0\0\0', "NUL"),
        ("codex", "model = \n", "invalid TOML"),
        ("codex", "mcp_servers = { a = { command = 'a' } }\n", "table of its own"),
    ],
)
def test_invalid_config_is_unmodified_and_snippet_is_printed(home, client, content, cause):
    path = home.write_file(CONFIG_PATHS[client][0], content)
    before = path.read_bytes()
    result = home.run_setup("--client", client, "--client", "gemini")
    assert (result.returncode, path.read_bytes()) == (1, before)
    assert cause in result.stderr and json.dumps(COMMAND) in result.stdout
    assert read_entry(home.path / ".gemini/settings.json")["command"] == COMMAND


def test_symlink_to_read_only_config_is_unmodified(home):
    target = home.write_file("store/mcp.json", "{}")
    target.chmod(0o444)
    (home.path / ".cursor").mkdir()
    (home.path / ".cursor/mcp.json").symlink_to(target)
    result = home.run_setup(*CURSOR)
    assert (result.returncode, target.read_text()) == (1, "{}")
    assert "read-only" in result.stderr and json.dumps(COMMAND) in result.stdout
    assert (home.path / ".cursor/mcp.json").is_symlink()


def test_comments_and_trailing_commas_are_preserved(home):
    head = '{\n\t// mine\n\t"mcpServers": { // servers\n'
    tail = '\t\t"other": {"command": "a // b", "args": [],}, /* last */\n\t},\n}'
    path = home.write_file(".codeium/windsurf/mcp_config.json", head + tail)
    home.run_setup("--client", "windsurf")
    entry_text = f'\t\t"rlm-tools": {{\n\t\t\t"command": {json.dumps(COMMAND)},\n\t\t\t"args": []\n\t\t}},\n'
    assert path.read_text() == head + entry_text + tail
    home.run_setup("--uninstall")
    assert path.read_text() == head + tail


@requires_permission_bits
def test_permissions_owner_and_hard_links_are_kept(home):
    private, linked = home.write_file(".cursor/mcp.json", "{}"), home.write_file(".claude.json", "{}")
    private.chmod(0o640)
    if os.geteuid() == 0:
        os.chown(private, 1234, 1234)
    owner = private.stat().st_uid
    os.link(linked, home.path / "dotfile")
    home.run_setup()
    assert (stat.S_IMODE(private.stat().st_mode), private.stat().st_uid) == (0o640, owner)
    assert read_entry(private)["command"] == read_entry(home.path / "dotfile")["command"] == COMMAND


def test_concurrent_modification_is_not_overwritten(home):
    file = TextFile(path := home.write_file(".claude.json", "{}"))
    path.write_text('{"new": 1}')
    with pytest.raises(UsageError, match="another program"):
        file.write_text("{}")
    assert path.read_text() == '{"new": 1}'
    assert set(home.path.iterdir()) == {path, home.project}


def test_existing_entry_is_updated_and_keeps_user_settings(home):
    path = home.write_file(
        ".cursor/mcp.json",
        """{"mcpServers": {"rlm-tools": {
          "command": "uvx", // why
          "args": ["--from", "rlm-tools==0.1", "rlm-tools", "--env-file", "/keys"],
          "env": {"RLM_MAX_SESSIONS": "2"}, "timeout": 9
        }}}""",
    )
    assert "was: uvx --from rlm-tools==0.1" in home.run_setup(*CURSOR).stderr
    assert "// why" in path.read_text()
    assert read_entry(path) == {
        "type": "stdio",
        "command": COMMAND,
        "args": ["--env-file", "/keys"],
        "env": {"ANTHROPIC_API_KEY": "${env:ANTHROPIC_API_KEY}", "RLM_MAX_SESSIONS": "2"},
        "timeout": 9,
    }


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_existing_codex_entry_is_updated_and_restored(home, newline):
    before = '# top\nmodel = "m"\n'
    entry_text = (
        '\n[mcp_servers."rlm-tools"]\ncommand = "uvx" # why\nargs = [\n  "rlm-tools",\n]\n'
        'env_vars = ["MINE"]\n\n[mcp_servers.rlm-tools.env]\nA = "1"\n'
    )
    after = '\n# about other\n[mcp_servers.rlm-tools-other]\ncommand = "o"\n'
    path = home.write_file(".codex/config.toml", (before + entry_text + after).replace("\n", newline))
    assert home.run_setup(*CODEX).returncode == 0
    entry = read_entry(path)
    assert (entry["command"], entry["args"], entry["env"]) == (COMMAND, [], {"A": "1"})
    assert entry["env_vars"][:2] == ["MINE", "ANTHROPIC_API_KEY"]
    assert "# why" in path.read_text()
    assert path.read_bytes().count(newline.encode()) == path.read_bytes().count(b"\n")
    home.run_setup("--uninstall")
    assert path.read_bytes() == (before + entry_text + after).replace("\n", newline).encode()


@pytest.mark.parametrize(("setting", "expected_grace_ms"), [("", 5000), ("mcp_optional_startup_grace_ms = 9\n", 9)])
def test_codex_startup_grace_is_added_unless_already_set(home, setting, expected_grace_ms):
    path = home.write_file(".codex/config.toml", original := f"#:schema x.json\n{setting}[tui]\n")
    assert ("global setting" in home.run_setup(*CODEX).stderr) == (not setting)
    assert path.read_text().startswith("#:schema")
    assert tomllib.loads(path.read_text())["mcp_optional_startup_grace_ms"] == expected_grace_ms
    home.run_setup("--uninstall")
    assert path.read_text() == original


def test_inline_codex_entry_is_updated_and_restored(home):
    path = home.write_file(
        ".codex/config.toml", original := "[mcp_servers]\nrlm-tools = { command = 'x' }\na = { b = 1 }\n"
    )
    home.run_setup(*CODEX)
    assert read_entry(path)["command"] == COMMAND
    home.run_setup("--uninstall")
    assert tomllib.loads(path.read_text()) == tomllib.loads(original)


def test_uninstall_keeps_what_was_added_after_setup(home):
    home.run_setup(*CURSOR)
    path = home.path / ".cursor/mcp.json"
    path.write_text(json.dumps({"mcpServers": {"a": {}, "rlm-tools": read_entry(path)}}, indent=2))
    home.run_setup("--uninstall")
    assert path.read_text() == json.dumps({"mcpServers": {"a": {}}}, indent=2)


def test_dry_run_prints_diff_without_context_and_writes_nothing(home, tmp_path):
    home.write_file(".cursor/mcp.json", '{\n  "mcpServers": {\n    "a": {"env": {"KEY": "secret"}}\n  }\n}\n')
    before = home.read_files()
    result = home.run_setup("--all", "--skill", "--strict", "--write-policy", "CLAUDE.md", "--dry-run")
    assert '+    "rlm-tools": {' in result.stdout and "+## Exploring code" in result.stdout
    assert "secret" not in result.stdout
    assert home.read_files() == before and not (tmp_path / "state").exists()


def test_printing_the_entry_or_the_policy_writes_nothing(home):
    home.write_file(".cursor/mcp.json", "{}")
    before = home.read_files()
    assert json.loads(home.run_setup("--print-json").stdout)["mcpServers"]["rlm-tools"]["command"] == COMMAND
    assert "mcp_servers" in tomllib.loads(home.run_setup("--print-json", *CODEX).stdout)
    assert home.run_setup("--print-policy").stdout.startswith("<!-- rlm-tools-policy:start -->")
    assert home.read_files() == before


def test_setup_warns_about_shadowed_entries_and_rejected_formats(home):
    local = {"projects": {home.project.as_posix(): {"mcpServers": {"rlm-tools": {"command": "uvx"}}}}}
    home.write_file(".claude.json", json.dumps(local) + "// note")
    home.write_file(".codex/config.toml", "a = 1\n".encode("utf-16"))
    stderr = home.run_setup("--write-policy", "CLAUDE.md").stderr
    for expected_warning in ("remove -s local", "rejects comments", "Codex needs UTF-8", "--write-policy AGENTS.md"):
        assert expected_warning in stderr


@pytest.mark.parametrize(
    "args",
    [(*CURSOR, "--strict"), (*CURSOR, "--skill"), ("--client", "claude-desktop", "--scope", "project")],
)
def test_an_option_that_cannot_apply_fails_and_writes_nothing(home, args):
    before = home.read_files()
    assert home.run_setup(*args).returncode == 1
    assert home.read_files() == before
