"""Decoding: encodings, line ends and binary detection."""

import io
import os
import random
import subprocess

import pytest

from rlm_tools.errors import BinaryFileError
from rlm_tools.workspace import text_source
from rlm_tools.workspace.text_source import TextSource

UTF8_WORDS = ["José", "Köln", "naïve", "проверка", "日本語", "λόγος", "→", "🙂"]
STRAY_BYTES = [b"\xa9", b"\xff", b"\xe9", b"\xfe\xfd", b"\xe6\x97", b"\xc3", b"\x81"]


def decode_bytes(data):
    source = TextSource("a.txt")
    return b"".join(source.decode(io.BytesIO(data))).decode(), source.guessed_encoding


def generate_mixed_file(rng, line_count):
    """Return lines of ASCII words, UTF-8 words, stray bytes and lone carriage returns."""
    tokens = [b"plain", b"text", b"50%\r", *map(str.encode, UTF8_WORDS)] * 3 + STRAY_BYTES
    lines = [b" ".join(rng.choices(tokens, k=rng.randrange(5))) for _ in range(line_count)]
    return b"".join(line + b"." + rng.choice([b"\n", b"\n", b"\r\n"]) for line in lines)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"Ren\xe9e\n" * 3 + "José\n".encode() * 5000, "Renée\n" * 3 + "José\n" * 5000),
        (b"Ren\xe9e\n" * 5000 + "José\n".encode(), "Renée\n" * 5000 + "José\n"),
        (b"\xa9 " + "Café crème\n".encode(), "© Café crème\n"),
        (b"Ren\xe9e\n" * 50 + b"\xa9 " + "José\n".encode(), "Renée\n" * 50 + "© José\n"),
        (b"\xef\xbb\xbfRen\xe9e\n", "Renée\n"),
    ],
    ids=["legacy lines", "one UTF-8 line", "mixed line", "mixed line in a legacy file", "BOM"],
)
def test_valid_utf8_survives_invalid_bytes(data, expected):
    assert decode_bytes(data) == (expected, "Windows-1252")


def test_truncated_character_keeps_the_rest_of_its_line():
    text, _ = decode_bytes("数据库连接失败".encode()[:-1] + "\n第二行\n".encode())
    assert text.startswith("数据库连接失") and text.endswith("\n第二行\n")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("cp1252", "Er sagte „groß“ über die Bäume, für Köln.\nIl a dit «\xa0été\xa0» à côté.\n"),
        ("cp1251", "Він відповів на питання про налаштування сервера.\nДіти читають книжки.\nНі\n"),
        ("gbk", "// 连接数据库失败，请检查网络设置之后重新启动服务器\n// 模式\n// 用户名和密码不能为空，请重新输入\n"),
        ("shift_jis", 'puts("データベースへの接続に失敗しました\\n");\n// 設定ファイルを読み込む\n// 汎用一意識別子\n'),
    ],
)
def test_legacy_file_with_accidental_utf8_sequences_is_decoded_as_legacy(encoding, text):
    assert decode_bytes(text.encode(encoding))[0] == text


@pytest.mark.parametrize(("encoding", "text"), [("cp1251", "Ошибка соединения\n"), ("gbk", "连接数据库失败\n")])
def test_utf8_lines_survive_in_a_non_latin_legacy_file(encoding, text):
    utf8_lines = "José\nпроверка\n日本語\n"
    assert decode_bytes(text.encode(encoding) * 50 + utf8_lines.encode())[0] == text * 50 + utf8_lines


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("iso-8859-2", '<?xml version="1.0" encoding="ISO-8859-2"?>\n<river>Świder</river>\n'),
        ("cp1254", "#!/usr/bin/env python\n# -*- coding: cp1254 -*-\nTOWN = 'Ağrı'\n"),
        ("koi8-r", "# encoding: koi8-r\nputs 'да'\n"),
        ("cp932", '# encoding: Shift_JIS\nputs "表①\\n"\n'),
        ("cp1257", '<html><head><meta charset="windows-1257"></head>Rīga</html>\n'),
        ("iso-8859-7", '@charset "iso-8859-7";\na::after { content: "Ω" }\n'),
        ("cp437", "# coding: cp437\nBOX = '╔'\n"),
    ],
)
def test_declared_encoding_is_used_and_is_not_a_guess(encoding, text):
    assert decode_bytes(text.encode(encoding)) == (text, None)


def test_outdated_declaration_does_not_override_utf8():
    text = "# coding: latin-1\nNAME = 'José'\n"
    assert decode_bytes(text.encode()) == (text, None)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [("1%\r9%\nend\n", "1%\r9%\nend\n"), ("a\r\nb\rc\r\n", "a\nb\rc\n"), ("a\rb\r", "a\nb\n")],
)
def test_lone_carriage_return_ends_a_line_only_without_newlines(text, expected, encoding):
    assert decode_bytes(text.encode(encoding))[0] == text_source.normalize_newlines(text) == expected


@pytest.mark.parametrize("nul_count", [1, 3, 5000, 3_000_000])
def test_leading_nuls_of_a_truncated_log_are_skipped(nul_count):
    assert decode_bytes(bytes(nul_count) + b"ERROR disk full\nretrying\n")[0] == "ERROR disk full\nretrying\n"


def test_one_nul_and_one_stray_byte_do_not_make_a_file_binary():
    assert "José" in decode_bytes(b"log line\n" * 20 + b"\0 \xff\n" + "José\n".encode())[0]


@pytest.mark.parametrize(
    "data",
    [bytes(100), bytes(4096) + b"\1\2\3\n\4", b"\0\0\0\x18ftypmp42\0\0\0\0\n", random.Random(1).randbytes(9000)],
    ids=["NULs", "NULs and control bytes", "MP4", "random"],
)
def test_binary_data_is_rejected(data):
    with pytest.raises(BinaryFileError):
        decode_bytes(data)


def test_any_lines_decode_the_same_alone_as_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(text_source, "CHUNK_BYTES", 200)
    rng = random.Random(1)
    path = tmp_path / "a.log"
    for _ in range(25):
        raw_lines = io.BytesIO(b"plain\n" * 50 + generate_mixed_file(rng, 60)).readlines()
        path.write_bytes(b"".join(raw_lines))
        expected_lines = io.BytesIO(b"".join(TextSource(str(path)).read_chunks())).readlines()
        start, end = sorted(rng.sample(range(50, len(raw_lines)), 2))
        assert TextSource(str(path)).normalize(b"".join(raw_lines[start:end])) == b"".join(expected_lines[start:end])
        offset = sum(map(len, raw_lines[:start]))
        assert b"".join(TextSource(str(path)).read_chunks(offset)) == b"".join(expected_lines[start:])


def test_mixed_files_match_on_the_same_lines_as_ripgrep(open_session, root):
    rng = random.Random(2)
    files = {f"{index}.log": generate_mixed_file(rng, rng.choice([1, 3, 40])) for index in range(30)}
    session = open_session(files, max_output_chars=1_000_000)
    for _ in ("without the index", "with the index"):
        for word in [*UTF8_WORDS, "plain"]:
            output = subprocess.check_output(["rg", "-no", word, "."], cwd=root, encoding="utf-8")
            expected = {line.removeprefix("." + os.sep).removesuffix(f":{word}") for line in output.splitlines()}
            assert expected and set(session.grep_locations(repr(word))) == expected
        session.wait_for_index()
