"""Setup then uninstall, over files with random layouts, encodings and line ends."""

import json
import random
import tomllib

import pytest

from rlm_tools.install import jsonc_editor
from rlm_tools.install.policy import POLICY

ENCODINGS = [
    ("", "utf-8"), ("", "utf-8"), ("\ufeff", "utf-8"), ("", "cp1252"), ("\ufeff", "utf-16-le"),
    ("\ufeff", "utf-16-be"), ("\ufeff", "utf-32-le"),
]  # fmt: skip
WORDS = ["café", "a // b", "/* c */", 'q"}', "x,]", "back\\", "rlm-tools"]


def sample_items(rng, items):
    return rng.sample(items, rng.randint(0, len(items)))


def generate_jsonc(rng, value):
    """`value`, with a random layout, comments and trailing commas."""
    indent_unit = rng.choice(["", "  ", "    ", "\t"])

    def generate_whitespace(depth):
        comment = rng.choice(["", "", "", " ", ' /* "é}, */', " // it's {[,\n", "\n"])
        return comment + ("\n" + indent_unit * depth if indent_unit else "")

    def format_value(item, depth):
        if not isinstance(item, dict | list):
            return json.dumps(item, ensure_ascii=False)
        labels = [f"{json.dumps(key)}: " for key in item] if isinstance(item, dict) else [""] * len(item)
        values = item.values() if isinstance(item, dict) else item
        parts = [
            generate_whitespace(depth + 1) + label + format_value(child, depth + 1)
            for label, child in zip(labels, values, strict=True)
        ]
        body = ",".join(parts) + (rng.choice(["", ","]) if parts else "") + rng.choice(["", generate_whitespace(depth)])
        return f"{{{body}}}" if isinstance(item, dict) else f"[{body}]"

    if not value and rng.random() < 0.5:
        return rng.choice(["", "\n", "// nothing yet"])
    return rng.choice(["", "// top\n"]) + format_value(value, 0)


def generate_toml(rng):
    top = sample_items(rng, ['model = "café"  # mine', "# [mcp_servers.rlm-tools]", "", "x = nan", "y = '''\n[a]\n'''"])
    tables = [
        "[mcp_servers]",
        '# about a\n[mcp_servers.a]\n\tcommand = "a"\n\targs = [\n  "x", # why\n]',
        '[projects."/a b"]\ntrust_level = "trusted"\n',
        "[mcp_servers.b]\nargs = []\n\n# the end",
        '[mcp_servers.rlm-tools]\ncommand = \'uvx\'  # why\nargs = [ "rlm-tools" ]\nenv_vars = ["A"]',
        "[[hooks]]\nat = 1979-05-27",
    ]
    return "\n".join(top + sample_items(rng, tables))


@pytest.mark.parametrize("seed", range(60))
def test_setup_preserves_other_content_and_uninstall_restores_bytes(home, seed):
    rng = random.Random(seed)
    servers = {
        name: {"command": rng.choice(WORDS), "args": sample_items(rng, WORDS)} for name in sample_items(rng, ["a", "b"])
    }
    if rng.random() < 0.4:
        user_settings = sample_items(rng, [("args", ["--from", "x", "rlm-tools"]), ("env", {"TOKEN": "t"})])
        servers["rlm-tools"] = {"command": "uvx", **dict(user_settings)}
    config = dict(sample_items(rng, [("mcpServers", servers), ("x", {"mcpServers": {"rlm-tools": [1.5, None]}})]))
    hooks = dict(
        sample_items(rng, [("PreToolUse", sample_items(rng, [{"hooks": [{"command": "mine"}]}])), ("Stop", [])])
    )
    rules = dict(sample_items(rng, [("allow", sample_items(rng, ["Read", "mcp__rlm-tools"]))]))
    settings = dict(sample_items(rng, [("hooks", hooks), ("permissions", rules)]))
    texts = {
        ".claude.json": generate_jsonc(rng, config),
        ".claude/settings.json": generate_jsonc(rng, settings),
        ".codex/config.toml": generate_toml(rng),
        "project/CLAUDE.md": "\n".join(sample_items(rng, ["# Café", "", "", "\ttab  ", "```\ncode\n```", "a\fb"])),
    }
    bom, encoding = rng.choice(ENCODINGS)
    for name, text in texts.items():
        text = (text + rng.choice(["", "\n", "\n\n"])).replace("\n", rng.choice(["\n", "\r\n"]))
        home.write_file(name, (bom + text).encode(encoding))
    before = home.read_files()

    def read_text(name):
        return (home.path / name).read_text(encoding).removeprefix(bom)

    result = home.run_setup("--strict", "--write-policy", "CLAUDE.md")
    assert result.returncode == 0, result.stderr
    edited = jsonc_editor.parse_config(read_text(".claude.json"))
    assert edited["mcpServers"].pop("rlm-tools")["command"]
    servers.pop("rlm-tools", None)
    assert edited == {"mcpServers": {}, **config}
    groups = jsonc_editor.parse_config(read_text(".claude/settings.json"))["hooks"]["PreToolUse"]
    assert groups[1:] == settings.get("hooks", {}).get("PreToolUse", [])
    assert tomllib.loads(read_text(".codex/config.toml"))["mcp_servers"]["rlm-tools"]["command"]
    assert POLICY in read_text("project/CLAUDE.md")
    assert home.run_setup("--uninstall").returncode == 0
    assert home.read_files() == before
