"""Locates this install's commands, and makes a persistent install when they are in a cache."""

import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from rlm_tools.config import APP_NAME
from rlm_tools.errors import UsageError
from rlm_tools.install.shell_quoting import format_command

_INSTALL_HINT = "Run `uv tool install` with this project's git URL or directory, then run rlm-tools-setup."


def get_server_command() -> Path:
    """Return the server script that the installer recorded. PATH may have another program of the same name."""
    for file in importlib.metadata.files(APP_NAME) or []:
        if file.name in (APP_NAME, f"{APP_NAME}.exe") and os.path.isfile(script := str(file.locate())):
            return Path(os.path.abspath(script))
    raise UsageError(f"This install has no {APP_NAME} command. {_INSTALL_HINT}")


def is_same_command(configured_command: object, expected_command: Path) -> bool:
    path = str(configured_command)
    return os.path.isabs(path) and Path(os.path.realpath(path)) == Path(os.path.realpath(expected_command))


def is_ephemeral(command: Path) -> bool:
    """Return whether `command` is in the cache of uvx or pipx.

    The CACHEDIR.TAG of the virtual environment itself is ignored: it only excludes the environment from backups.
    """
    return any((directory / "CACHEDIR.TAG").exists() for directory in command.parents[2:])


def ensure_persistent_install(dry_run: bool) -> Path:
    """Return the server command, after installing it with `uv tool install` if this install is ephemeral."""
    command = get_server_command()
    if not is_ephemeral(command):
        return command
    requirement = _get_requirement()
    action = "Would install" if dry_run else "Installing"
    install_command = format_command("uv", "tool", "install", requirement)
    print(f"{action} a persistent copy, because this one is in a cache: {install_command}", file=sys.stderr)
    if not dry_run:
        # A user's link mode may point into the cache, so files are copied. The worker cannot write bytecode.
        options = ["--link-mode=copy", "--compile-bytecode", f"--reinstall-package={APP_NAME}"]
        _run_uv("tool", "install", *options, f"--python={sys.base_prefix}", requirement)
    return Path(_run_uv("tool", "dir"), APP_NAME, command.parent.name, command.name).absolute()


def _get_requirement() -> str:
    """Return the URL requirement for this exact version. The bare name belongs to another project on PyPI."""
    distribution = importlib.metadata.distribution(APP_NAME)
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if not origin:
        raise UsageError(f"This install is in a cache and does not record its source URL. {_INSTALL_HINT}")
    url = origin["url"]
    if vcs_info := origin.get("vcs_info"):
        url = f"{vcs_info['vcs']}+{url}@{vcs_info['commit_id']}"
    if "subdirectory" in origin:
        url += f"#subdirectory={origin['subdirectory']}"
    # Installers do not record the requested extras, so an extra counts if all of its packages are installed.
    extras = set(distribution.metadata.get_all("Provides-Extra") or [])
    for name, extra in re.findall(r"(?m)^([\w.-]+).*extra == .([\w-]+)", "\n".join(distribution.requires or [])):
        if not any(importlib.metadata.distributions(name=name)):
            extras.discard(extra)
    extras_suffix = f"[{','.join(sorted(extras))}]" if extras else ""
    return f"{APP_NAME}{extras_suffix} @ {url}"


def _run_uv(*arguments: str) -> str:
    """Run uv and return its stdout. Its stderr, which has the progress display, goes to the user."""
    uv_path = os.environ.get("UV") or shutil.which("uv")
    if not uv_path:
        raise UsageError(f"A persistent install needs uv, which is not on PATH. {_INSTALL_HINT}")
    argv = [uv_path, "--color=never", *arguments]
    result = subprocess.run(argv, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if result.returncode:
        raise UsageError(f"`{format_command('uv', *arguments)}` failed, so no client was configured.")
    return result.stdout.strip()
