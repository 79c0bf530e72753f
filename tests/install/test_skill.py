import re

import yaml

from rlm_tools.install import setup
from rlm_tools.install.policy import POLICY
from rlm_tools.install.skill import SKILL
from tests.support.messages_api import MessagesApi

SHOP = {
    "shop/payments.py": (
        "import requests\n\n\ndef charge_card(order):\n"
        '    """Take a payment, and retry once if it fails."""\n'
        '    return requests.post(\n        "/charge", json=order\n    )\n'
    ),
    "shop/orders.py": (
        "from shop.payments import charge_card\n\n\ndef checkout(order):\n    return charge_card(order)\n"
    ),
    "shop/rates.py": (
        'import requests\n\n\ndef nightly():\n    return requests.get("/rates")\n\n\n'
        'def guarded():\n    return requests.get(\n        "/rates",\n        timeout=5,\n    )\n'
    ),
    "tests/test_payments.py": (
        "from shop.payments import charge_card\n\n\ndef test_charge():\n    assert charge_card({})\n"
    ),
    "logs/app.txt": "INFO up\nERROR order 17 lost\nERROR order 204 lost\nERROR disk full\n",
}
# What each example prints, in order.
EXPECTED = [
    ["shop/payments.py", "charge_card"],
    ["4 def charge_card(order):", "shop/orders.py:5 checkout", "tests/test_payments.py", "1 call\n"],
    ["2 [('shop/payments.py', 6, 8), ('shop/rates.py', 5, 5)]"],
    ["[('order N lost', 2), ('disk full', 1)]"],
    ["1 of 2 can hang"],
    ["shop/payments.py", "no timeout", '"/charge"'],
]


def test_skill_examples_print_expected_output(open_session, monkeypatch):
    with MessagesApi() as api:
        api.reply = lambda prompt: "true" if "def charge_card" in prompt else "false"
        monkeypatch.setenv("ANTHROPIC_BASE_URL", api.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        session = open_session(SHOP)
        for code, expected in zip(re.findall(r"(?s)```python\n(.*?)```", SKILL), EXPECTED, strict=True):
            printed = session.run(code)
            assert all(part in printed for part in expected), printed


def test_the_helpers_that_the_policy_names_exist(open_session):
    named = {name for name in re.findall(r"`(\w+)`", POLICY) if not name.startswith("rlm_")}
    assert named and named <= set(re.findall(r"(\w+)\(", open_session().run("help()")))


def test_skill_is_written_for_claude_code_and_codex(home):
    home.run_setup("--all", "--skill")
    for directory in (".claude", ".agents"):
        text = (home.path / directory / "skills/rlm-tools/SKILL.md").read_text()
        front_matter = yaml.safe_load(text.split("---")[1])
        assert front_matter["name"] == "rlm-tools" and 0 < len(front_matter["description"]) <= 1024


def test_an_older_skill_is_updated_but_an_edited_one_is_kept(home, monkeypatch):
    args, path = ("--client", "codex", "--skill"), home.path / ".agents/skills/rlm-tools/SKILL.md"
    with monkeypatch.context() as older_version:
        older_version.setattr(setup, "SKILL", "older\n")
        home.run_setup(*args)
    assert path.read_text() == "older\n"
    assert home.run_setup(*args).returncode == 0 and path.read_text() == SKILL
    path.write_text("mine\n")
    for extra in ((), ("--uninstall",)):
        assert "has been edited" in home.run_setup(*args, *extra).stderr
        assert path.read_text() == "mine\n"
