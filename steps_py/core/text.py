"""Text as Kaldi treats it: bytes in any encoding, split on ASCII whitespace only.

Bytes that are not UTF-8 are held as lone surrogates (`surrogateescape`), so names pass through
unchanged. `str.split` and `str.strip` also act on U+00A0 and U+3000, which may be part of a name.
"""

import json
import os
import re
from typing import Any

ENCODING, ERROR_HANDLER = "utf-8", "surrogateescape"
WHITESPACE = " \t\n\r\f\v"

_FIELD = re.compile(f"[^{WHITESPACE}]+")
_SEPARATOR = re.compile(f"[{WHITESPACE}]+")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")


def decode_text(content: bytes) -> str:
    return content.decode(ENCODING, ERROR_HANDLER)


def encode_text(text: str) -> bytes:
    return text.encode(ENCODING, ERROR_HANDLER)


def convert_to_os_string(text: str) -> str:
    """Return the path or command that has the bytes of `text` under the locale's encoding."""
    return os.fsdecode(encode_text(text))


def split_fields(line: str) -> list[str]:
    return _FIELD.findall(line)


def split_key(line: str) -> tuple[str, str]:
    """Split a stripped line into its first field and the remainder, which may be empty."""
    key, *remainder = _SEPARATOR.split(line, maxsplit=1)
    return key, "".join(remainder)


def has_control_characters(token: str) -> bool:
    """Return whether Kaldi's `IsToken` rejects `token` for an unprintable ASCII character."""
    return bool(_CONTROL_CHARACTER.search(token))


def format_json(value: Any, indent: int | None = None) -> str:
    return escape_surrogates(json.dumps(value, ensure_ascii=False, indent=indent))


def escape_surrogates(text: str) -> str:
    r"""Write each byte that is not UTF-8 as \udcXX, which is also its escape sequence in JSON."""
    return text.encode(ENCODING, "backslashreplace").decode(ENCODING)
