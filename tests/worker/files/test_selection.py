import os
import random

from tests.support.harness import write_files


def retarget_symlink(link, target):
    temporary_link = link.with_name(link.name + ".new")
    temporary_link.symlink_to(target)
    temporary_link.replace(link)


def test_tests_argument_includes_excludes_or_selects_test_files(open_session, root):
    session = open_session(dict.fromkeys(["app.py", "app_test.go", "tests/data.txt"], "x\n"))
    assert session.evaluate_json("glob_files(tests=False)") == ["app.py"]
    assert session.grep_locations("'x', tests='only'") == ["app_test.go:1", "tests/data.txt:1"]
    write_files(root, {"b.py": "x\n", "test_b.py": "x\n"})
    assert session.grep_locations("'x', tests=False") == ["app.py:1", "b.py:1"]
    assert len(session.grep_locations("'x', tests=True")) == 5
    assert "True, False or 'only'" in session.run_failing("glob_files(tests='no')")


def test_globs_and_filters_enter_symlinked_directories(open_session, root):
    write_files(root, dict.fromkeys(["lib/util.py", "lib/notes.txt", "base/core.py", "api/main.py"], "x\n"))
    (root / "api/shared").symlink_to("../lib")
    (root / "lib/inner").symlink_to("../base")
    (root / "base/cycle").symlink_to("../api")
    session = open_session()
    expected = ["api/main.py", "base/core.py", "lib/util.py"]
    assert session.evaluate_json("glob_files('api/**/*.py')") == expected
    for arguments in ("'api/**/*.py'", "'api', glob='*.py'", "glob='api/**/*.py'"):
        assert session.grep_locations(f"'x', {arguments}") == [f"{path}:1" for path in expected]
    assert session.evaluate_json("glob_files('api/*.py')") == ["api/main.py"]
    assert session.evaluate_json("glob_files('api/*/*.py')") == ["lib/util.py"]
    assert session.grep_locations("'x', 'api', exclude='shared'") == ["api/main.py:1"]


def test_retargeted_symlink_is_followed_by_the_next_call(open_session, root):
    write_files(root, {"v1/a.txt": "x\n", "v2/a.txt": "x\n", "app/b.txt": "", ".gitignore": "/ignored\n"})
    for link, target in {"current": "v1", "ignored": "v1", "app/release": "../ignored"}.items():
        (root / link).symlink_to(target)
    session = open_session()
    for version in ("v1", "v2", "v1"):
        retarget_symlink(root / "current", version)
        retarget_symlink(root / "ignored", version)
        for path in ("current", "current/*.txt", "current/a.txt", "app"):
            assert session.grep_locations(f"'x', {path!r}") == [f"{version}/a.txt:1"]


def test_results_match_os_walk_through_random_edits_and_symlink_changes(open_session, root):
    rng = random.Random(3)
    directories = ["a", "b", "c", "d"]
    session = open_session({f"{directory}/0.txt": "needle\n" for directory in directories})

    def compute_expected_locations(directory):
        visited_directories = set()
        locations = set()
        for parent, subdirectories, names in os.walk(root / directory, followlinks=True):
            if os.path.realpath(parent) in visited_directories:
                subdirectories.clear()
                continue
            visited_directories.add(os.path.realpath(parent))
            for name in names:
                path = (root / parent / name).resolve()
                lines = enumerate(path.read_text().splitlines(), 1)
                locations |= {f"{path.relative_to(root)}:{number}" for number, line in lines if line == "needle"}
        return sorted(locations)

    for _ in range(60):
        path = root / rng.choice(directories) / f"{rng.randrange(3)}.txt"
        content = "".join(rng.choices(["needle\n", "filler\n"], k=rng.randrange(6)))
        match rng.randrange(5):
            case 0:
                path.write_text(content)
            case 1:
                path.with_suffix(".new").write_text(content)
                path.with_suffix(".new").replace(path)
            case 2:
                (path.parent / "link").unlink(missing_ok=True)
            case _:
                retarget_symlink(path.parent / "link", "../" + rng.choice(directories))
        for directory in directories[:2]:
            expected = compute_expected_locations(directory)
            assert session.grep_locations(f"'needle', {directory!r}") == expected
            assert session.grep_locations(f"'needle', '{directory}/**/*.txt'") == expected
