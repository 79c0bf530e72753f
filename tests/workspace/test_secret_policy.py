"""Secret files are withheld under every name, and ordinary files stay readable."""

import contextlib
import json
import os
import random

import pytest

from rlm_tools.workspace.key_names import list_key_names
from rlm_tools.workspace.secret_policy import SecretPolicy
from tests.support.access import CANARY, READ_CALLS, SOURCE_WITH_CANARY, find_revealing_calls
from tests.support.harness import commit_all, git, write_files
from tests.support.keys import KEY_LINES, format_pem

DOTENV = f"TOKEN={CANARY}\n" * 2
SECRET_PATHS = """
    .env .ENV .env.local .env.production .env.dist.local .env.test.local .env-staging .env_prod prod.env app.env.local
    .envrc .envrc.private .dev.vars .flaskenv .netrc _netrc .authinfo .npmrc .yarnrc.yml .pypirc pip.conf .condarc
    .pgpass .pg_service.conf .my.cnf .mylogin.cnf .git-credentials .gitcookies .htpasswd .dockercfg .docker/config.json
    .aws/credentials .aws/config .s3cfg .boto rclone.conf .kube/config kubeconfig prod.kubeconfig talosconfig
    terraform.tfstate default.tfstate terraform.tfvars prod.auto.tfvars .terraformrc credentials.tfrc.json .vault-token
    .vault_pass.txt config/master.key config/credentials/production.key config/secrets.yml config/database.yml
    .streamlit/secrets.toml secrets.json secrets.prod.yaml .secrets .secrets/api secrets/db_password.txt credentials
    credentials.json client_secret_42.json service-account.json application_default_credentials.json auth.json
    local.settings.json wp-config.php gradle.properties key.properties NuGet.Config .m2/settings.xml .gem/credentials
    .cargo/credentials.toml .bundle/config .config/gh/hosts.yml .sentryclirc .databrickscfg .vscode/sftp.json id_rsa
    id_ed25519_sk .ssh/deploy .gnupg/private-keys-v1.d/a AuthKey_1.p8 site.p12 site.pfx release.jks app.keystore
    deploy.ppk vault.kdbx http.keytab .bash_history .psql_history
""".split()  # noqa: SIM905
BACKUP_SUFFIXES = ["", "~", ".bak", ".old", ".orig", ".backup", ".save", ".1", ".20240131", " copy", ".bak.2"]
ORDINARY_PATHS = """
    .env.example .env.sample .env.local.example .env.dist .env.template .env.defaults .envrc.example example.env
    sample.env .env.example.bak .env.d.ts .environment env.py env.go environment.yml vite-env.d.ts .env/lib/site.py
    secrets.py secrets.md secrets.example.yml secrets.yml.example terraform.tfvars.example variables.tf credentials.go
    credentials/oauth.go kubeconfig/loader.go secrets/manager.py secrets/Makefile config/credentials.yml.enc id_rsa.pub
    public.key cert.pem keys.json token.py config.json settings.xml .docker/Dockerfile .aws/task-definition.json
    wp-config-sample.php .gitignore .github/CODEOWNERS .npmignore .editorconfig linux-6.1 tokenizer.json
""".split()  # noqa: SIM905
CONFIG_WITHOUT_CREDENTIALS = {
    ".yarnrc.yml": "nodeLinker: node-modules\nnpmAuthToken: ${NPM_TOKEN}\n",
    "config/database.yml": "production:\n  password: <%= ENV['DB_PASS'] %>\n",
    "gradle.properties": "org.gradle.jvmargs=-Xmx2g\n",
    "dev.tfvars": 'region = "eu-west-1"\n',
    "chart/templates/secrets.yaml": "data:\n  password: {{ .Values.password }}\n",
}


def find_matching_files(session):
    return session.evaluate_json(f"sorted({{row.file for row in grep({CANARY!r})}})")


def test_secret_names_and_their_backups_are_withheld(root):
    paths = [path + suffix for path in SECRET_PATHS for suffix in BACKUP_SUFFIXES]
    paths += ["#.env#", ".env.swp", ".prod.env.swp"]
    for index, path in enumerate(paths):
        write_files(root, {f"{index}/{path}": DOTENV})
    policy = SecretPolicy(str(root), [], allowed=False)
    assert [path for index, path in enumerate(paths) if not policy.is_secret(f"{index}/{path}")] == []


def test_source_and_templates_are_readable(root):
    write_files(root, dict.fromkeys(ORDINARY_PATHS, DOTENV) | CONFIG_WITHOUT_CREDENTIALS)
    policy = SecretPolicy(str(root), [], allowed=False)
    directories = [".env", "credentials", "kubeconfig"]
    assert list(filter(policy.is_secret, [*ORDINARY_PATHS, *CONFIG_WITHOUT_CREDENTIALS, *directories])) == []


@pytest.mark.parametrize(
    ("text", "expected_names"),
    [
        ("# comment\nexport A=1\nB='two\nC=lines'\nEMPTY=\n", ["A", "B", "EMPTY"]),
        ("[default]\naws_access_key_id = x\n[other]\naws_access_key_id = y\n", ["aws_access_key_id"]),
        ("//registry.example/:_authToken=x\n", ["//registry.example/:_authToken"]),
        ('{"type": "x", "db": {"password": "x"}, "sk1a2b3c4d5": 1}', ["type", "db.password"]),
        ("production:\n  secret_key_base: x\n", ["production.secret_key_base"]),
        ("c2VjcmVhaGVyZQ==\naGVyZQo=\n", []),
        ("machine example.org login ada password x\n", []),
    ],
)
def test_key_names_are_listed_without_values(text, expected_names):
    assert list_key_names(text) == expected_names


def test_every_read_call_reveals_an_ordinary_file(open_session):
    assert find_revealing_calls(open_session({"app.py": SOURCE_WITH_CANARY}), "app.py") == READ_CALLS


def test_allow_secrets_makes_every_read_call_reveal_a_secret_file(open_session, monkeypatch):
    monkeypatch.setenv("RLM_ALLOW_SECRETS", "on")
    session = open_session({".cursorignore": "private/\n", "private/a.py": SOURCE_WITH_CANARY + format_pem()})
    session.wait_for_index()
    assert find_revealing_calls(session, "private/a.py") == READ_CALLS


def test_secret_files_are_withheld_before_and_after_indexing(open_session, root):
    write_files(root, {".cursorignore": "private/\n.*ignore\n", ".env.example": "TOKEN=\n"})
    commit_all(root)
    files = dict.fromkeys([".env", "api/prod.env", ".npmrc.bak", ".git/description"], DOTENV)
    files |= {"private/a.py": SOURCE_WITH_CANARY, "signing.py": f'{SOURCE_WITH_CANARY}KEY = """{format_pem()}"""\n'}
    with contextlib.suppress(pytest.skip.Exception):  # The rest also applies to a file system without symlinks.
        (root / "innocent.txt").symlink_to(".env")
    session = open_session(files)
    for index_status in ("building", "ready"):
        for path in [*files, "innocent.txt"]:
            assert find_revealing_calls(session, path) == [], index_status
        session.wait_for_index()
    assert "Its keys: TOKEN." in session.run_failing("read_file('.env')")
    assert "Its keys: TOKEN." in session.run_failing("open('api/prod.env')")
    assert ".env" in session.evaluate_json("glob_files('.*')")
    assert session.run("read_file('.env.example')") == "TOKEN="
    assert "6 secret" in session.run("grep('hunter2')")


def test_links_that_exist_at_start_are_withheld_under_both_names(open_session, root):
    targets = ["envs/dev.py", "cloud/credentials.py", "hard.py", "vault/a.py", "build/copy.py"]
    write_files(root, dict.fromkeys(targets[:-1], SOURCE_WITH_CANARY))
    write_files(root, {".gitignore": ".env\nbuild/\n", ".cursorignore": "private/\n", "aws/config": DOTENV})
    write_files(root, {"build/.keep": "", "api/.env.example": "TOKEN=\n"})
    git(root, "init", "-q", f"--separate-git-dir={root / 'repository'}")
    git(root, "remote", "add", "origin", f"https://ada:{CANARY}@example.invalid/a.git")
    for link, target in {".env": "envs/dev.py", ".ssh": "cloud", "private": "vault", ".aws": "aws"}.items():
        (root / link).symlink_to(target)
    (root / "api/.env").symlink_to(".env.example")
    os.link(root / "hard.py", root / ".npmrc")
    os.link(root / "hard.py", root / "build/copy.py")
    session = open_session()
    for path in [*targets, ".env", ".ssh/credentials.py", "private/a.py", "aws/config", "repository/config"]:
        assert find_revealing_calls(session, path) == [], path
    assert session.run("read_file('api/.env.example')") == "TOKEN="
    for subdirectory_root in ("envs", "envs/dev.py"):
        assert find_revealing_calls(open_session(path=root / subdirectory_root), "dev.py") == []


def test_random_link_changes_during_a_session_agree_with_the_file_system(open_session, root):
    rng = random.Random(0)
    paths = [f"{directory}/{name}.txt" for directory in "ab" for name in "xy"]
    secret_paths = [root / ".env", root / "a/.npmrc"]
    session = open_session(dict.fromkeys(paths, DOTENV) | {".netrc": DOTENV})
    session.wait_for_index()
    session.run("def is_readable(read, path):\n try: return bool(read(path))\n except PermissionError: return False")
    for _ in range(30):
        secret_path, target = rng.choice(secret_paths), root / rng.choice(paths)
        secret_path.unlink(missing_ok=True)
        match rng.choice(["symlink", "hard link", "hard link from secret", "replace target"]):
            case "symlink":
                secret_path.symlink_to(target)
            case "hard link":
                os.link(target, secret_path)
            case "hard link from secret":
                target.unlink()
                os.link(root / ".netrc", target)
            case "replace target":
                write_files(root, {"next": DOTENV})
                os.replace(root / "next", target)
        existing_secrets = [path for path in (*secret_paths, root / ".netrc") if path.exists()]
        expected = [path for path in paths if not any(map((root / path).samefile, existing_secrets))]
        for function in ("open", "read_file"):
            assert session.evaluate_json(f"[path for path in {paths} if is_readable({function}, path)]") == expected
        assert find_matching_files(session) == expected


def test_private_keys_are_withheld_in_files_of_any_name_and_size(open_session):
    pem = format_pem(lines=[CANARY + line for line in KEY_LINES])
    log = "an ordinary line\n" * 500_000
    files = {"chain": format_pem("CERTIFICATE") * 99 + pem, "a.json": json.dumps({"k": pem}), "big.log": log + pem}
    files["wide.txt"] = ("#\n" + pem).encode("utf-16")
    session = open_session(files | {"parser.py": f"{CANARY} = '-----BEGIN PRIVATE KEY-----'\n"})
    for index_status in ("building", "ready"):
        assert find_matching_files(session) == ["parser.py"], index_status
        for path in files:
            for call in (f"read_file({path!r}, -5)", f"open({path!r})"):
                assert "private key" in session.run_failing(call)
        session.wait_for_index()


def test_index_stores_no_secret_text(open_session, root, private_home):
    (root / ".envrc").symlink_to("linked.txt")
    files = dict.fromkeys([".env", "linked.txt"], DOTENV) | {"signing": DOTENV + format_pem()}
    files["big.log"] = DOTENV + "an ordinary line\n" * 100_000 + format_pem()
    open_session(files | {"ordinary.txt": "positive control\n"}).wait_for_index()
    cache_bytes = b"".join(path.read_bytes() for path in private_home.rglob("*") if path.is_file())
    assert b"positive control" in cache_bytes
    assert CANARY.encode() not in cache_bytes
    assert KEY_LINES[0].encode() not in cache_bytes


def test_file_that_becomes_secret_during_a_session_is_withheld_without_a_kernel_rule(open_session, root):
    session = open_session({"app.py": SOURCE_WITH_CANARY})
    assert find_revealing_calls(session, "app.py") == READ_CALLS
    write_files(root, {".cursorignore": "app.py\n"})
    assert find_revealing_calls(session, "app.py") == []
