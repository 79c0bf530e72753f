import pytest

from rlm_tools.workspace.file_category import FileCategory, classify_file, is_test_file
from tests.support.harness import write_files

PATHS_BY_CATEGORY = {
    FileCategory.SOURCE: """
        src/main/java/com/example/demo/Shop.java app/src/main/kotlin/io/acme/samples/test/SpeedTest.kt
        src/main/java/org/acme/generated/Api.java src/commonMain/kotlin/spec/Rule.kt pkg/spec/types.go pkg/pod_spec.go
        cmd/test.go app/management/commands/test.py numpy/testing/utils.py src/_pytest/main.py src/latest/contest.py
        src/components/SpeedTest.tsx api/spec/openapi.yaml src/benchmarking_model/run.py CMakeLists.txt
    """,
    FileCategory.TEST: """
        tests/helpers.py app/tests.py app/test_views.py conftest.py test/index.js packages/ui/test/setup.ts
        src/test/java/com/example/demo/Builders.java app/src/androidTest/java/a/Rule.java src/it/java/ShopIT.java
        src/commonTest/kotlin/Fake.kt src/__tests__/util.ts src/__mocks__/fs.js src/a.test.tsx src/a.spec.ts
        cypress/support/commands.js spec/support/factory.rb lib/user_spec.rb server/http_test.go pkg/testdata/in.json
        src/parser/tests.rs benches/parse.rs Shop.Tests/Fake.cs Shop.UnitTests/Fake.cs Tests/ShopTests/Fake.swift
        base/file_unittest.cc js_tests/admin.js integration_test/app.dart t/basic.t tests/README.md src/ShopTest.php
    """,
    FileCategory.DOCS: "README.md docs/conf.py examples/basic/main.go samples/shop/src/main/java/com/acme/App.java",
    FileCategory.GENERATED: "vendor/lib/a.go dist/index.js api/shop.pb.go static/app.min.js uv.lock",
}


@pytest.mark.parametrize("category", FileCategory, ids=lambda category: category.name)
def test_paths_are_classified_by_their_role(category):
    paths = PATHS_BY_CATEGORY[category].split()
    assert {path: classify_file(path) for path in paths} == dict.fromkeys(paths, category)
    assert {path: is_test_file(path) for path in paths} == dict.fromkeys(paths, category == FileCategory.TEST)


def test_generated_file_in_a_test_directory_is_a_test():
    assert classify_file("tests/locale/de.po") == FileCategory.GENERATED
    assert is_test_file("tests/locale/de.po")


def test_directory_named_test_is_source_if_it_is_a_library_package_without_tests(root, monkeypatch):
    source_paths = ["web/__init__.py", "web/test/__init__.py", "web/test/client.py", "lib/mail/test/methods.rb"]
    test_paths = ["net/test/__init__.py", "net/test/fakes.py", "net/test/test_tcp.py", "tool/test/run.py"]
    write_files(root, dict.fromkeys([*source_paths, "net/__init__.py", *test_paths], ""))
    monkeypatch.chdir(root)
    assert list(filter(is_test_file, source_paths + test_paths)) == test_paths
