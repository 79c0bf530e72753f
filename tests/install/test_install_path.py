import json

import pytest

from rlm_tools.install.install_path import get_server_command, is_ephemeral


@pytest.fixture
def ephemeral_metadata(home, tmp_path, monkeypatch):
    """The metadata of an install in a cache, laid out as uvx leaves it."""
    environment = tmp_path / "cache/archive/environment"
    metadata = environment / "lib/rlm_tools-1.0.0.dist-info"
    metadata.mkdir(parents=True)
    (environment / "bin").mkdir()
    for file in (
        environment / "bin/rlm-tools",
        environment / "CACHEDIR.TAG",
        tmp_path / "cache/CACHEDIR.TAG",
    ):
        file.touch()
    (metadata / "RECORD").write_text("../bin/rlm-tools,,\n")
    (metadata / "METADATA").write_text(
        "Name: rlm-tools\nProvides-Extra: here\nProvides-Extra: absent\n"
        "Requires-Dist: tomlkit<1; extra == 'here'\nRequires-Dist: no-such-package; extra == 'absent'\n"
    )
    monkeypatch.syspath_prepend(metadata.parent)
    return metadata


def test_only_cache_tag_above_environment_makes_install_ephemeral(ephemeral_metadata, tmp_path):
    assert is_ephemeral(get_server_command())
    (tmp_path / "cache/CACHEDIR.TAG").unlink()
    assert not is_ephemeral(get_server_command())


def test_ephemeral_install_is_reinstalled_from_same_commit_with_extras(home, ephemeral_metadata):
    origin = {"url": "file:///repo", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    (ephemeral_metadata / "direct_url.json").write_text(json.dumps(origin))
    before = home.read_files()
    result = home.run_setup("--client", "cursor")
    assert "uv tool install 'rlm-tools[here] @ git+file:///repo@abc'" in result.stderr
    assert result.returncode == 1 and "needs uv" in result.stderr
    assert home.read_files() == before


def test_ephemeral_install_without_source_url_is_not_installed_by_name(home, ephemeral_metadata):
    result = home.run_setup("--client", "cursor")
    assert result.returncode == 1 and "does not record its source URL" in result.stderr
