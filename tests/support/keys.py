"""Text in the formats of private keys. The key material is seeded random bytes."""

import base64
import random
import textwrap

KEY_MATERIAL = base64.b64encode(random.Random(0).randbytes(600)).decode()
KEY_LINES = textwrap.wrap(KEY_MATERIAL, 64)


def format_pem(label="PRIVATE KEY", lines=KEY_LINES):
    return "\n".join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----", ""])
