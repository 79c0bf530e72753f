"""Secret content in history. Each scenario is a nested repository, so that one session serves them all."""

import base64
import random
import subprocess

from rlm_tools.server.git import version_graph
from tests.support.git_history import LINES, collect_output, commit_files
from tests.support.harness import git, write_files
from tests.support.platforms import requires_posix_shell

SHELL_PRELUDE = """
set -e; git init -q -b main; git config user.name Ada; git config user.email ada@example.com
commit() { git add -A; git commit -qm change --allow-empty; }
secret() { printf 'ALPHA=1\\nBRAVO=2\\nCHARLIE=3\\nDELTA=4\\nTOKEN=%s\\n' "$2" > "$1"; }
echo public > readme.txt; commit
"""
RENAME_SCENARIOS = {
    "new_file_has_old_name": """
        echo TOKEN=CANARY0 > config.txt; commit; secret config.txt CANARY; commit
        git mv config.txt .env; commit; echo visible > config.txt; commit""",
    "rename_on_other_branch": """
        secret config.txt CANARY; commit; git checkout -qb other
        git mv config.txt .env; commit; git checkout -q main""",
    "rename_twice": "secret a.txt CANARY; commit; git mv a.txt b.txt; commit; git mv b.txt .env; commit",
    "rename_after_merge": """
        secret a.txt CANARY0; commit; git checkout -qb other; sed -i.x s/ALPHA/A/ a.txt; rm a.txt.x; commit
        git checkout -q main; sed -i.x s/CANARY0/CANARY/ a.txt; rm a.txt.x; commit; git merge -q other -m merge
        echo TOKEN=CANARY2 > a.txt; commit; git mv a.txt .env; commit""",
    "template_scrubbed": """
        secret .env CANARY; commit; git mv .env .env.example; commit; secret .env.example ''; commit""",
    "template_grows_before_scrub": """
        secret .env CANARY; commit; git mv .env .env.example; commit
        seq 100 200 >> .env.example; commit; secret .env.example ''; commit""",
}
OTHER_SCENARIOS = {
    "rename_and_replace_in_one_commit": """
        echo TOKEN=CANARY0 > config.txt; commit; secret config.txt CANARY; commit
        git mv config.txt .env; echo visible > config.txt; commit""",
    "symlinked_secret": "secret dev CANARY; commit; ln -s dev .env; commit; secret dev CANARY2",
    "staged_rename": "secret a.txt CANARY; commit; mkdir deploy; git mv a.txt deploy/.env; echo visible > a.txt",
    "plain_mv": "echo TOKEN=CANARY0 > a.txt; commit; secret a.txt CANARY; commit; mv a.txt .env",
    "plain_mv_to_ignored_directory": """
        secret a.txt CANARY; echo /deploy > .gitignore; commit
        mkdir deploy; mv a.txt deploy/.env; echo E=5 >> deploy/.env; commit""",
    "copy_from_secret": "secret .env CANARY; commit; cp .env backup.txt; commit",
    "copy_from_ignored_secret": """
        echo .env > .gitignore; secret .env CANARY; cp .env backup.txt; commit; rm backup.txt; commit""",
    "copy_to_secret_then_scrub": "secret a.txt CANARY; commit; cp a.txt .env; commit; secret a.txt ''; commit",
    "ignored_secret_copied_to_template": """
        echo .env > .gitignore; secret .env CANARY; cp .env .env.example; commit; secret .env.example ''; commit""",
}


def run_scenario(directory, script):
    directory.mkdir()
    subprocess.run(["sh", "-c", SHELL_PRELUDE + script], cwd=directory, check=True)


def list_calls(directory):
    """Return calls that show every commit and every version of every file of the repository in `directory`."""
    name = directory.name
    calls = [f"git_diff(path={name!r})", f"git_diff(path={name!r}, staged=True)"]
    for commit_id in git(directory, "rev-list", "--abbrev-commit", "--all", "--min-parents=1").split():
        calls.append(f"git_show({commit_id!r}, {name!r})")
        file_names = git(directory, "diff", "--name-only", "--no-renames", f"{commit_id}^", commit_id).split()
        for path in (f"{name}/{file_name}" for file_name in file_names if file_name != ".env"):
            calls += [f"git_show({commit_id!r}, {path!r})", f"git_diff('{commit_id}^..{commit_id}', {path!r})"]
    return calls


def find_leaking_calls(session, calls):
    code = f"""
leaking_calls = []
for call in {calls!r}:
    try:
        text = json.dumps(eval(call))
    except Exception as error:
        text = str(error)
    if 'CANARY' in text:
        leaking_calls.append(call)
"""
    session.run(code)
    return session.evaluate_json("leaking_calls")


@requires_posix_shell
def test_renamed_and_copied_secrets_are_withheld(open_session, root, monkeypatch):
    calls = ["git_log('template_scrubbed/.env.example:1-5')", "git_log('copy_to_secret_then_scrub/a.txt:5')"]
    for name, script in (RENAME_SCENARIOS | OTHER_SCENARIOS).items():
        run_scenario(root / name, script)
        calls += list_calls(root / name)
    session = open_session(execution_timeout_seconds=120)
    assert find_leaking_calls(session, calls) == []
    for name in ("new_file_has_old_name", "rename_and_replace_in_one_commit"):
        assert session.evaluate_json(f"git_show('HEAD', '{name}/config.txt')") == "visible\n"
    assert "DELTA=4" in session.run("git_show('HEAD', 'template_scrubbed/.env.example')")
    assert "a.txt deleted (withheld)" in session.run("git_diff(path='plain_mv')")
    assert session.evaluate_json("git_log('plain_mv', pickaxe='CANARY')") == []

    monkeypatch.setenv("RLM_ALLOW_SECRETS", "1")
    leaking_calls = " ".join(find_leaking_calls(open_session(new_server=True, execution_timeout_seconds=120), calls))
    assert [name for name in RENAME_SCENARIOS | OTHER_SCENARIOS if f"'{name}/" not in leaking_calls] == []


@requires_posix_shell
def test_renames_older_than_recent_commits_are_followed(open_session, root, monkeypatch):
    monkeypatch.setattr(version_graph, "RECENT_COMMIT_COUNT", 1)
    calls = []
    for name, script in RENAME_SCENARIOS.items():
        run_scenario(root / name, script + "; commit; commit")
        calls += list_calls(root / name)
    assert find_leaking_calls(open_session(execution_timeout_seconds=120), calls) == []


def test_template_and_ordinary_history_stay_visible(open_session, root):
    template = "DEBUG=true\nHOST=localhost\nPORT=8000\nTOKEN=\n"
    files = {".gitignore": ".env\n", ".env.example": template, "old.py": LINES, "removed.txt": "DEBUG=true\n" + LINES}
    commit_files(root, "Start", files | {".npmrc": "save-exact=true\n", "notes.md": "save-exact=true\n" + LINES})
    write_files(root, {".env": template})
    git(root, "mv", "old.py", "new.py")
    git(root, "rm", "-q", "removed.txt", "notes.md")
    commit_files(root, "Edit", {".env.example": template.replace("8000", "9000")})
    session = open_session({".env.example": "REWRITTEN=1\n"})
    output = collect_output(session, ["git_diff()", "git_show()", "git_show('HEAD^')", "git_log('.env.example:1')"])
    assert "-PORT=8000" in output and output.count("withheld") == 1 and ".npmrc new (withheld)" in output


def test_secret_names_and_private_keys_are_withheld(open_session, root):
    def create_secrets(value):
        body = base64.encodebytes(random.Random(value).randbytes(600)).decode()
        key = f"-----BEGIN RSA PRIVATE KEY-----\n{body}-----END RSA PRIVATE KEY-----\n"
        files = dict.fromkeys((".env", "private/notes.txt", "old/.netrc"), f"TOKEN={value}\n")
        return files | {
            "deploy": f"{key}{value}\n",
            "wide.txt": f"{key}{value}\n".encode("utf-16"),
            "embedded.log": f"{value}\n{LINES * 10_000}{key}",
        }

    files = {".cursorignore": "private/\n", ".gitattributes": "* diff\n", "public.txt": "shared\n"}
    files |= {".env.prod": "CANARY\n" + LINES[::-1], ".env.example": "TOKEN=sample\n"}
    commit_files(root, "First", create_secrets("CANARY1") | files)
    git(root, "mv", ".env.prod", "cleaned.cfg")
    commit_files(root, "Second", create_secrets("CANARY2 shared") | {"cleaned.cfg": LINES[::-1]})
    git(root, "rm", "-rq", "old")
    commit_files(root, "Third")
    uncommitted_files = create_secrets("CANARY3")
    session = open_session(uncommitted_files | {"sub/.env": "CANARY", "untracked": uncommitted_files["deploy"]})
    blob_id, tree_id = git(root, "rev-parse", "HEAD:.env", "HEAD^{tree}").split()
    git(root, "tag", "pointer", blob_id)

    diffs = ["git_diff()", "git_diff('HEAD~2')", "git_diff('HEAD~2..HEAD')", "git_show()", "git_show('HEAD~1')"]
    assert "CANARY" not in "".join(map(session.run, [*diffs, "git_show('HEAD~2')"]))
    assert ".env (withheld)" in session.run("git_diff()") and "+TOKEN=sample" in session.run("git_show('HEAD~2')")
    for name in (*uncommitted_files, ".env.prod"):
        assert "withheld" in session.run_failing(f"git_show('HEAD~2', {name!r})")
        calls = [f"git_diff('HEAD~2', {name!r})", f"git_log('{name}:1', ref='HEAD^')", f"git_log('{name}:1')"]
        assert find_leaking_calls(session, [*calls, f"git_blame({name!r})"]) == []
    for ref in (blob_id, "pointer", ":.env", ":0:.env", "HEAD:./.env", "HEAD:sub/../.env", f"{tree_id}:.env"):
        assert "CANARY" not in session.run_failing(f"git_show({ref!r})")
        assert "CANARY" not in session.execute(f"git_diff('HEAD:public.txt..' + {ref!r})").text
    for path in (".", "private", "deploy", "cleaned.cfg"):
        absent_reply = session.execute(f"git_log({path!r}, pickaxe='absent')").text
        assert session.execute(f"git_log({path!r}, pickaxe='CANARY')").text == absent_reply
    assert session.evaluate_json("[row.subject for row in git_log(n=1, pickaxe='shared')]") == ["First"]
