"""The `rlm-tools-setup` command. Progress goes to stderr; snippets and diffs go to stdout."""

import argparse
import contextlib
import io
import os
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from rlm_tools.config import APP_NAME, load_settings
from rlm_tools.errors import RlmError, UsageError
from rlm_tools.install import install_path, policy, registration, strict_mode
from rlm_tools.install.clients import Client, get_clients
from rlm_tools.install.config_editor import ConfigEditor, TextTransform
from rlm_tools.install.registration import EntryOrigin
from rlm_tools.install.shell_quoting import format_command
from rlm_tools.install.skill import SKILL, set_skill
from rlm_tools.install.text_file import TextFile

_RETRY_STEP = f"fix the cause reported above, then rerun {APP_NAME}-setup with the same options."


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A diff may quote bytes of any encoding. Line buffering keeps stdout in order with stderr.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    options = _create_parser().parse_args(argv)
    try:
        return _SetupCommand(options).run()
    except (RlmError, OSError) as error:
        _print_status(f"Error: {error}\nNext: {_RETRY_STEP}")
        return 1


def _create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rlm-tools-setup", description="Configures MCP clients to use rlm-tools.")
    client_names = [*get_clients(), "json"]
    parser.add_argument(
        "--client",
        action="append",
        default=[],
        choices=client_names,
        metavar="NAME",
        help=f"{', '.join(client_names)} (prints a snippet); repeatable; default: the detected clients",
    )
    parser.add_argument("--scope", choices=["user", "project"], default="user", help="project: the working directory")
    parser.add_argument(
        "--write-policy",
        action="append",
        default=[],
        metavar="FILE",
        help="tell the agent when to use the server, in an instruction file such as CLAUDE.md; repeatable",
    )
    for flag, help_text in {
        "--all": "configure every client, detected or not",
        "--skill": "add worked examples for Claude Code and Codex",
        "--strict": "make Claude Code use the server for broad searches and large files",
        "--uninstall": "undo setup: the entries, skill and hook of this scope, and the policy",
        "--dry-run": "show the diff and write nothing",
        "--print-json": "print the config entry",
        "--print-policy": "print the policy",
    }.items():
        parser.add_argument(flag, action="store_true", help=help_text)
    return parser


class _SetupCommand:
    """One invocation. A file that cannot be edited is reported, and the remaining files are still edited."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._scope: str = options.scope
        self._editor = ConfigEditor(load_settings().state_dir, options.dry_run)
        self._has_errors = False
        self._has_changes = False
        self._clients = _select_clients(options)
        self._policy_files = [Path(os.path.expanduser(name)).absolute() for name in options.write_policy]

    def run(self) -> int:
        options = self._options
        if options.print_policy:
            print(policy.POLICY)
        if options.print_json:
            command = install_path.ensure_persistent_install(options.dry_run)
            for client in self._clients if options.client and self._clients else [None]:
                print(registration.format_snippet(client, command))
        has_write_option = options.write_policy or options.skill or options.strict or options.uninstall
        if (options.print_policy or options.print_json) and not has_write_option:
            destination = "config" if options.print_json else "instruction file"
            _print_status(f"Next: paste this into your client's {destination}, then restart the client.")
            return 0
        try:
            next_step = self._uninstall() if options.uninstall else self._install()
        finally:
            self._editor.save_manifest()
        if self._has_errors:
            next_step = _RETRY_STEP
        elif options.dry_run and self._has_changes:
            next_step = "rerun without --dry-run to apply these changes."
        _print_status(f"Next: {next_step}")
        return 1 if self._has_errors else 0

    def _install(self) -> str:
        """Apply the options and return the user's next step."""
        options = self._options
        if options.strict and not any(client.name == "claude-code" for client in self._clients):
            raise UsageError("--strict applies only to Claude Code. Add --client claude-code.")
        if options.skill and not any(client.get_directory(self._scope) for client in self._clients):
            raise UsageError("--skill applies only to Claude Code and Codex. Add --client claude-code or codex.")
        command = install_path.ensure_persistent_install(options.dry_run)
        registered_clients = [client for client in self._clients if self._register_client(client, command)]
        for client in registered_clients:
            if options.skill and (skill_path := self._get_skill_path(client)):
                self._edit_file(f"{client.title} skill", skill_path, partial(set_skill, SKILL))
            if options.strict and client.name == "claude-code":
                settings_path = strict_mode.get_settings_path(client, self._scope)
                self._edit_file("Strict mode", settings_path, partial(strict_mode.enable_strict_mode, command))
        for path in self._policy_files:
            file = self._edit_file("Policy", path, partial(policy.add_policy, path))
            if file and file.encoding != "utf-8":
                _print_notice(f"Agents read {path} as UTF-8: save it in that encoding.")
        for client in registered_clients:
            for warning in self._find_warnings(client, command):
                _print_notice(warning)
        check_step = f"To check it, run: {format_command(command, 'doctor')}"
        if "json" in options.client or not self._clients:
            if not options.client:
                _print_notice("No client was detected. Select one with --client, or use this entry:")
            print(registration.format_snippet(None, command))
            return f"paste the entry into your client's config, then restart the client. {check_step}"
        if self._has_changes:
            return f"restart your client to load the server. {check_step}"
        return f"nothing changed, so start your client as usual. {check_step}"

    def _register_client(self, client: Client, command: Path) -> bool:
        """Return whether every config of `client` now has the entry."""
        paths = client.get_config_paths(self._scope)
        if not paths:
            _print_notice(f"{client.title} has no project scope, so it was skipped. Use --scope user.")
            if client.name in self._options.client:
                self._has_errors = True
            return False
        transform = partial(registration.register_server, client, command)
        original_files = [self._edit_file(client.title, path, transform) for path in paths]
        for file in filter(None, original_files):
            if registration.needs_global_setting(client, file.text):
                _print_notice(
                    f"{client.title} needs a global setting to wait for servers: {client.global_setting_line}"
                )
            old_entry = registration.get_entry(client, file.text)
            if old_entry.get("command", str(command)) != str(command):
                old_command = format_command(old_entry["command"], *old_entry.get("args", []))
                _print_notice(f"The entry's command was: {old_command}")
        if not all(original_files):
            print(registration.format_snippet(client, command))
        return all(original_files)

    def _find_warnings(self, client: Client, command: Path) -> Iterator[str]:
        """Yield what would still prevent `client` from using the server."""
        if self._scope == "project" and client.project_scope_notice:
            yield client.project_scope_notice
        for path in dict.fromkeys([*client.get_config_paths(self._scope), *client.get_config_paths("project")]):
            with contextlib.suppress(RlmError, OSError):  # The doctor reports errors in files that were not edited.
                file = TextFile(path)
                if format_error := registration.find_format_error(client, file):
                    yield format_error
                for location, settings in registration.find_entries(client, file):
                    if not (self._options.dry_run or install_path.is_same_command(settings.get("command"), command)):
                        yield f"Another {APP_NAME} entry takes precedence in {client.title}. Remove it from {location}."
        if self._policy_files and client.policy_file and not self._has_policy(client.policy_file):
            yield f"{client.title} reads {client.policy_file}. Add --write-policy {client.policy_file}."

    def _has_policy(self, file_name: str) -> bool:
        """Return whether a client that reads `file_name` receives the policy."""
        written_names = {path.name for path in self._policy_files}
        if file_name in written_names:
            return True
        if os.path.isfile(file_name):
            return policy.START_MARKER.encode() in Path(file_name).read_bytes()
        return file_name == "CLAUDE.md" and "AGENTS.md" in written_names  # Claude Code falls back to AGENTS.md.

    def _uninstall(self) -> str:
        """Undo setup and return the user's next step."""
        for client in self._clients:
            for path in client.get_config_paths(self._scope):
                self._unregister_client(client, path)
            if skill_path := self._get_skill_path(client):
                self._edit_file(f"{client.title} skill", skill_path, partial(set_skill, ""))
            if client.name == "claude-code":
                settings_path = strict_mode.get_settings_path(client, self._scope)
                self._edit_file("Strict mode", settings_path, strict_mode.disable_strict_mode)
        policy_files = self._policy_files
        if not policy_files and not self._options.client:
            policy_files = [Path(client.policy_file).absolute() for client in self._clients if client.policy_file]
        for path in policy_files:
            self._edit_file("Policy", path, policy.remove_policy)
        remove_step = f"To remove the program, run: uv tool uninstall {APP_NAME}"
        if self._has_changes:
            return f"restart your client. {remove_step}"
        return f"there was nothing to remove at {self._scope} scope; see --scope and --write-policy. {remove_step}"

    def _unregister_client(self, client: Client, path: Path) -> None:
        with self._report_errors(client.title, path):
            file = TextFile(path)
            origin = registration.get_entry_origin(client, file.text, self._editor.get_manifest_entry(file))
            if origin is EntryOrigin.USER:
                _print_notice(f"{client.title}: kept the {APP_NAME} entry in {file.path}, which setup did not write.")
            elif origin is EntryOrigin.ADDED_BY_SETUP and not self._options.dry_run:
                file.require_writable()
                self._back_up_customized_entry(client, file)
            action = "restored the original entry in" if origin is EntryOrigin.MODIFIED_BY_SETUP else None
            self._edit_file(client.title, path, partial(registration.unregister_server, client), action)

    def _back_up_customized_entry(self, client: Client, file: TextFile) -> None:
        entry = registration.get_entry(client, file.text)
        if not registration.is_generated_entry(client, entry):
            text = client.syntax.format_config({client.section: {APP_NAME: entry}})
            backup_path = self._editor.write_backup(client.name, file.path.suffix, text)
            _print_notice(f"{client.title}: the entry was edited after setup, so a copy is in {backup_path}.")

    def _get_skill_path(self, client: Client) -> Path | None:
        directory = client.get_directory(self._scope)
        return directory / "skills" / APP_NAME / "SKILL.md" if directory else None

    def _edit_file(
        self, title: str, path: Path, transform: TextTransform, action: str | None = None
    ) -> TextFile | None:
        """Apply `transform` and report it as `action`. Returns the file as it was before, or None on an error."""
        options = self._options
        with self._report_errors(title, path):
            file = TextFile(path)
            if self._editor.apply_transform(file, transform):
                self._has_changes = True
                action = action or ("removed from" if options.uninstall else "written to")
            else:
                action = None if options.uninstall else "already in"
            if action and not options.dry_run:
                _print_status(f"{title}: {action} {file.path}")
            return file
        return None

    @contextlib.contextmanager
    def _report_errors(self, title: str, path: Path) -> Iterator[None]:
        try:
            yield
        except (RlmError, OSError, UnicodeError) as error:
            _print_status(f"Error: {title}: {path} was not modified: {error}")
            self._has_errors = True


def _select_clients(options: argparse.Namespace) -> list[Client]:
    clients = list(get_clients().values())
    if options.all:
        return clients
    if options.client:
        return [client for client in clients if client.name in options.client]
    return [client for client in clients if options.uninstall or client.is_installed()]


def _print_status(text: str) -> None:
    print(text, file=sys.stderr)


def _print_notice(text: str) -> None:
    _print_status(f"Note: {text}")
