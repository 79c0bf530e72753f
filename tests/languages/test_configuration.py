"""Outlines of YAML, JSON, TOML and reStructuredText, scripts with a shebang, and notebook cells."""

import json
import random
import tomllib

import pytest
import tomlkit
import yaml

KEY_NAMES = ["name", "port", "pre-commit", "größe", "two words"]
VALUES = [1, "a: b", "x = [1,\n[table]\n# y", ["a]", "{b"], True]


def generate_mapping(rng, depth=0):
    return {
        name: generate_mapping(rng, depth + 1) if rng.random() < 1 - depth / 3 else rng.choice(VALUES)
        for name in rng.sample(KEY_NAMES, 3)
    }


def iter_leaf_names(mapping, prefix=""):
    for name, value in mapping.items():
        yield from iter_leaf_names(value, f"{prefix}{name}.") if isinstance(value, dict) else [prefix + name]


MAPPING = generate_mapping(random.Random(3))
NOTEBOOK_CELLS = [
    {"cell_type": "markdown", "source": "def not_code(): upload()"},
    {
        "cell_type": "code",
        "source": "%matplotlib inline\n!ls -l\nfrom app import upload\ndef plot():\n    %time upload()",
    },
    {"cell_type": "code", "source": "%%bash\nupload ((", "outputs": [{"output_type": "stream", "text": "upload()"}]},
]
FILES = {
    "random/a.yaml": yaml.safe_dump(MAPPING, allow_unicode=True),
    "random/a.json": json.dumps(MAPPING, indent=1, ensure_ascii=False),
    "random/a.toml": tomlkit.dumps(MAPPING),
    "compose.yml": (
        "services:\n  web:\n    image: nginx\n    # A comment.\n    upload:\n      - target: 1\n  db: {image: pg}\n"
    ),
    "chart.yaml": "{{- if .Values.enabled }}\nspec:\n  replicas: {{ .Values.count }}\n{{- end }}\nstatus: ok\n",
    "tsconfig.json": '{\n  // A comment.\n  "compilerOptions": {"strict": true},\n}\n',
    "project.toml": '[tool.lint]\nselect = [\n  "E",\n]\n\n[[hooks]]\nid = 1\n',
    "guide.rst": "=====\nGuide\n=====\n\nSetup\n-----\n\ntext\n\n----\n\nPip\n~~~\n\nUsage\n-----\n",
    "app.py": "def upload(): pass\n",
    "bin/deploy": "#!/usr/bin/env -S python3 -u\nfrom app import upload\ndef main():\n    upload()\n",
    "bin/legacy": "#!/usr/bin/perl\nupload();\n",
    "notes": "upload() is a function.\n",
    "analysis.ipynb": json.dumps({"cells": NOTEBOOK_CELLS}),
}


def get_ranges(session, call):
    return session.evaluate_json(f"[(row.qualified_name, row.line_number, row.end_line) for row in {call}]")


@pytest.mark.parametrize(
    ("extension", "load"), [("yaml", yaml.safe_load), ("json", json.loads), ("toml", tomllib.loads)]
)
def test_keys_agree_with_a_real_parser(session, extension, load):
    expected = set(iter_leaf_names(load(FILES[f"random/a.{extension}"])))
    names = {name for name, _, _ in get_ranges(session, f"outline('random/a.{extension}', 9)")}
    assert len(expected) > 10
    assert {name for name in names if not any(other.startswith(name + ".") for other in names)} == expected


def test_key_is_found_and_shown_by_dotted_name(session):
    assert get_ranges(session, "find_definition('services.web.image')") == [["services.web.image", 3, 3]]
    assert session.run("show('compose.yml:web')").endswith("2 web:\n3  image: nginx\n5  upload:\n6   - target: 1")
    assert get_ranges(session, "find_definition('spec.replicas')") == [["spec.replicas", 3, 3]]
    assert get_ranges(session, "find_definition('strict')") == [["compilerOptions.strict", 3, 3]]
    assert get_ranges(session, "find_definition('tool.lint')") == [["tool.lint", 1, 4]]
    assert get_ranges(session, "find_definition('hooks.id')") == [["hooks.id", 7, 7]]


def test_code_is_preferred_to_keys(session):
    assert session.evaluate_json("[row.file for row in find_definition('upload')]") == ["app.py"]
    assert session.evaluate_json("[row.file for row in find_definition('upload', glob='*.yml')]") == ["compose.yml"]
    assert "key" not in session.evaluate_json("[row.kind for row in outline('.')]")


def test_restructured_text_levels_follow_the_adornments(session):
    expected = [["Guide", 2, 16], ["Guide.Setup", 5, 14], ["Guide.Setup.Pip", 12, 14], ["Guide.Usage", 15, 16]]
    assert get_ranges(session, "outline('guide.rst')") == expected


def test_scripts_and_notebook_cells_are_code(session):
    rows = session.evaluate_json("find_references('app.upload', kind='call')")
    assert [(row["file"], row["line_number"], row["enclosing"], row.get("via")) for row in rows] == [
        ("analysis.ipynb", 8, "plot", None),
        ("bin/deploy", 4, "main", None),
        ("bin/legacy", 2, "", "unparsed"),
    ]
    assert "does not parse" not in session.run("outline('analysis.ipynb')")
    assert session.evaluate_json("[row.file for row in importers('app.py')]") == ["analysis.ipynb", "bin/deploy"]
