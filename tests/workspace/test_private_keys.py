"""Private keys are detected in any container, and text that only mentions them is not."""

import base64
import gzip
import io
import json
import random
import textwrap
import urllib.parse

import pytest

from rlm_tools.workspace.private_keys import contains_private_key, stream_contains_private_key
from tests.support.keys import KEY_LINES, KEY_MATERIAL, format_pem

PEM = format_pem()
CERTIFICATE = format_pem("CERTIFICATE")
HEADER, FOOTER = "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"
KEYS = {
    "at the start": PEM,
    "after EC parameters": format_pem("EC PARAMETERS", ["BggqhkjOPQMBBw=="]) + format_pem("EC PRIVATE KEY"),
    "after bag attributes": "Bag Attributes\n    localKeyID: 01 00\nKey Attributes: <No Attributes>\n" + PEM,
    "after 80 kB of certificates": CERTIFICATE * 100 + PEM,
    "one line, as Ed25519": "# signing\n" + format_pem(lines=KEY_LINES[:1]),
    "encrypted": "#\n" + format_pem("RSA PRIVATE KEY", ["Proc-Type: 4,ENCRYPTED", "DEK-Info: DES,0A", "", *KEY_LINES]),
    "PGP": "backup\n" + format_pem("PGP PRIVATE KEY BLOCK", ["Comment: Ada's key", "", *KEY_LINES, "=abcd"]),
    "SSH2": "#\n" + format_pem("SSH2 ENCRYPTED PRIVATE KEY").replace("-----B", "---- B").replace("Y-----", "Y ----"),
    "CRLF": "#\r\n" + PEM.replace("\n", "\r\n"),
    "JSON": json.dumps({"signing": PEM}),
    "JSON with escaped slashes": json.dumps({"signing": PEM}).replace("/", "\\/").replace("+", "\\u002B"),
    "JSON in JSON": json.dumps({"state": json.dumps({"signing": PEM})}),
    "YAML block": "tls:\n  key: |\n" + textwrap.indent(PEM, "    "),
    "spaces for newlines": "KEY=" + PEM.replace("\n", " "),
    "XML": "<key>" + PEM.replace("\n", "&#xA;") + "</key>",
    "concatenated literals": "key = " + " +\n".join(json.dumps(line) for line in PEM.splitlines(keepends=True)),
    "comment": textwrap.indent(PEM, "// "),
    "URL-encoded newlines": "key=" + urllib.parse.quote(PEM, safe=" /"),
    "Kubernetes secret": "tls.key: " + base64.b64encode(PEM.encode()).decode(),
    "age": "# created: 2024\nAGE-SECRET-KEY-1" + "QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L" * 2,
    "PuTTY": f"PuTTY-User-Key-File-3: ssh-rsa\nPublic-Lines: 1\nAAAA\nPrivate-Lines: 1\n{KEY_LINES[0]}\n",
    "JWK": json.dumps({"kty": "OKP", "d": base64.urlsafe_b64encode(bytes(range(32))).decode().rstrip("=")}),
}
MENTIONS = {
    "constants": f'HEADER = "{HEADER}"\nFOOTER = "{FOOTER}"\n',
    "header only": f'if text.startswith("{HEADER}"):\n' + "    spec = PKCS8EncodedKeySpec(decodedBytes)\n" * 9,
    "format string": f'pem = f"""{HEADER}\n{{encoded_key_material}}\n{FOOTER}"""',
    "prose": f"The file starts with\n{HEADER}\nand continues with base64 text until\n{FOOTER}\n",
    "placeholder": "Example:\n" + format_pem(lines=["x" * 64] * 3),
    "elided": "Example:\n" + format_pem(lines=["MII" + KEY_LINES[0], "..."]),
    "header, then a certificate": f'header = "{HEADER}"\n' + CERTIFICATE,
    "public key": format_pem("PUBLIC KEY"),
    "base64 certificate": "ca.crt: " + base64.b64encode(CERTIFICATE.encode()).decode(),
    "other markers": 'PREFIXES = ("AGE-SECRET-KEY-1", "PuTTY-User-Key-File-", "Private-Lines: ", "LS0tLS1CRUdJTi")',
    "public JWK": json.dumps({"kty": "RSA", "n": KEY_MATERIAL}),
    "empty": "",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_keys_are_detected_and_mentions_are_not(encoding):
    detected = [name for name, text in (KEYS | MENTIONS).items() if contains_private_key(text.encode(encoding))]
    assert detected == list(KEYS)


def test_der_and_gzip_keys_are_detected():
    assert contains_private_key(bytes.fromhex("302e020100300506032b657004220420") + bytes(range(32)))
    assert not contains_private_key(bytes.fromhex("302a300506032b6570032100") + bytes(range(32)))
    assert stream_contains_private_key(io.BytesIO(gzip.compress(PEM.encode())))


def test_every_chunk_with_a_full_line_of_key_material_is_detected():
    lines = ["log\n", *PEM.splitlines(keepends=True), "log\n"]
    for index in range(len(lines)):
        for chunk in ("".join(lines[:index]), "".join(lines[index:])):
            if any(line in chunk for line in KEY_LINES):
                assert contains_private_key(chunk.encode()), index


def test_stream_detects_a_key_across_a_chunk_boundary():
    rng = random.Random(1)
    for _ in range(20):
        padding = b"." * ((1 << 20) - rng.randrange(120))
        assert stream_contains_private_key(io.BytesIO(padding + KEYS["JSON"].encode() + padding))
    assert not stream_contains_private_key(io.BytesIO(padding * 3))
