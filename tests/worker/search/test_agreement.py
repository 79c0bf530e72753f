"""With or without an index, grep finds the lines that `re` finds."""

import random
import re

import pytest

from tests.support.harness import write_files

ASCII_WORDS = ["alpha", "Beta", "GAMMA", "kiosk", "get_id"]
WORDS = [
    *ASCII_WORDS,
    *("straße", "ÉCOLE", "Kelvin\u212a", "ſet", "İzmir", "日本語", "x=1;", "a.b", "1234", "(z)", "٣٤"),
    *("\t", "\f", "\u2028", "\x85", "\u00a0", "\x1c", "\u0345", "—"),
]
CHARACTER_CLASSES = [r"\w", r"\W", r"\d", r"\s", r"\S", "[a-k]", "[^a]", r"[^\W\d]", "[éÉ]", "[(.;]", "k", "s", "i"]
ASSERTIONS = ["^", "$", r"\b", r"\b", r"\B", r"\A", r"\Z", "(?=a)", "(?!a)", "(?<=a)", "(?<! )"]


def generate_pattern(rng, character_classes=CHARACTER_CLASSES, depth=2):
    def generate_item():
        word = rng.choice(WORDS)
        match rng.randrange(10):
            case 0 | 1:
                return rng.choice(character_classes) + rng.choice(["", "+", "*", "?", "{2}", "{1,3}?", "++"])
            case 2:
                return rng.choice(ASSERTIONS)
            case 3 if depth:
                body = "|".join(generate_pattern(rng, character_classes, depth - 1) for _ in range(rng.randint(1, 3)))
                return rng.choice(["(", "(?:", "(?i:", "(?a:", "(?>"]) + body + ")" + rng.choice(["", "?", "{2}"])
            case 4:
                return rng.choice([" ", ".", ".{2,9}", " ?", r"\n?", re.escape(word) + ".*", rf"\b{re.escape(word)}\b"])
        return re.escape(rng.choice([word, word, word[1:], word[:3], word.upper(), word.lower()]))

    return "".join(generate_item() for _ in range(rng.randint(1, 3)))


def generate_file(rng, file_number):
    """Return the text that every helper must see, and the bytes on disk."""
    words = rng.sample(WORDS, 5) if rng.random() < 0.5 else rng.sample(ASCII_WORDS, 3)
    line_count = rng.choice([0, 3, 30, 500])
    lines = [rng.choice(["", " ", " "]).join(rng.choices(words, k=rng.randrange(5))) for _ in range(line_count)]
    if lines and rng.random() < 0.3:  # Longer than a block of the index.
        lines[rng.randrange(line_count)] = "a - " * rng.randrange(600, 700) + " ".join(rng.sample(WORDS, 4))
    text = "\n".join([f"file {file_number}", *lines]) + rng.choice(["", "\n"])
    saved_text = text.replace("\n", rng.choice(["\n", "\n", "\r\n", "\r"]))
    return text, saved_text.encode(rng.choice(["utf-8", "utf-8", "utf-8", "utf-8-sig", "utf-16"]))


def compute_expected_matches(pattern, texts, is_multiline):
    regex = re.compile(pattern, re.MULTILINE)
    matches = []
    for path, text in sorted(texts.items()):
        lines = text.removesuffix("\n").split("\n")
        if is_multiline:
            line_numbers = sorted({text.count("\n", 0, match.start()) + 1 for match in regex.finditer(text)})
        else:
            line_numbers = [number for number, line in enumerate(lines, 1) if regex.search(line)]
        matches += [[path, number, lines[number - 1].strip()[-40:]] for number in line_numbers if number <= len(lines)]
    return matches


@pytest.mark.parametrize("is_indexed", [True, False])
def test_random_patterns_and_edits_agree_with_re(open_session, root, monkeypatch, is_indexed):
    rng = random.Random(5 if is_indexed else 4)
    texts = {}
    if not is_indexed:
        monkeypatch.setenv("RLM_CACHE_DIR", __file__)  # Not a directory, so there is no index.

    def write_random_file(file_number):
        path = f"d{file_number % 3}/f{file_number}.txt"
        texts[path], data = generate_file(rng, file_number)
        write_files(root, {path: data})

    for file_number in range(30):
        write_random_file(file_number)
    session = open_session(max_output_chars=1_000_000)
    session.wait_for_index()
    matched_pattern_count = 0
    for iteration in range(250):
        if iteration % 25 == 24:
            write_random_file(rng.randrange(40))
            deleted_path = rng.choice(sorted(texts))
            (root / deleted_path).unlink()
            del texts[deleted_path]
        pattern = rng.choice(["", "", "(?i)"])
        is_multiline = iteration % 10 < 2
        if iteration % 10 == 0:  # A required newline implies multiline=True.
            pattern += generate_pattern(rng) + r"\n" + rng.choice(["", *ASCII_WORDS])
        elif is_multiline:
            pattern += generate_pattern(rng, [*CHARACTER_CLASSES, r"\n", r"\n"])
        else:
            pattern += generate_pattern(rng)
        call = f"grep({pattern!r}, multiline={iteration % 10 == 1})"
        expected = compute_expected_matches(pattern, texts, is_multiline)
        assert session.evaluate_json(f"[[r.file, r.line_number, r.line[-40:]] for r in {call}]") == expected, call
        matched_pattern_count += bool(expected)
    assert matched_pattern_count > 60
