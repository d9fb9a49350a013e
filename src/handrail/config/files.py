"""Reading a settings file, however it was saved."""

import os
import re
import stat
import tomllib
import unicodedata
from dataclasses import dataclass
from typing import Any

from handrail.core.encodings import detect_encoding
from handrail.core.errors import ConfigError
from handrail.core.text import with_line_feeds
from handrail.core.wording import size

FORMAT_VERSION = 1
MOST_BYTES = 8 * 1024 * 1024


@dataclass(frozen=True)
class ConfigFile:
    path: str
    content: bytes
    """Read once, so that what is trusted is what is used."""
    table: dict[str, Any]


def read_config(path: str) -> ConfigFile:
    content = read_bytes(path)
    text = decode(content, path)
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid TOML: {error}. {_syntax_hint(text, str(error))}") from None
    version = table.pop("version", FORMAT_VERSION)
    if type(version) is not int or version != FORMAT_VERSION:
        raise ConfigError(
            f"{path} has `version = {version!r}`, and this Handrail reads version {FORMAT_VERSION}. "
            "Mend the line, or upgrade Handrail."
        )
    return ConfigFile(path, content, table)


def find_config(path: str) -> ConfigFile | None:
    """Read a file that need not exist. One that exists but cannot be read is an error."""
    try:
        os.lstat(path)
        if os.path.exists(path) and not stat.S_ISREG(os.stat(path).st_mode):
            raise ConfigError(f"{path} is not a regular file. Replace it with one, or remove it.")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise _unreadable(path, error) from None
    return read_config(path)


def read_bytes(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise _unreadable(path, error) from None
    if len(content) > MOST_BYTES:
        raise ConfigError(
            f"{path} is larger than {size(MOST_BYTES)}, the limit for settings. Check the path."
        )
    return content


def decode(content: bytes, path: str) -> str:
    # Settings are never read in a guessed code page, which could change a rule's path.
    found = detect_encoding(content)
    encoding = found.name if found and found.unit > 1 else "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ConfigError(
            f"Line {line} of {path} is not valid {encoding.upper()}. Save it as UTF-8."
        ) from None
    return with_line_feeds(text.lstrip("\ufeff"))


def _syntax_hint(text: str, message: str) -> str:
    if text.lstrip().startswith("{"):
        return "To use JSON settings, convert them with `handrail import`."
    place = re.search(r"line (\d+), column (\d+)", message)
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    # Text that was pasted from a page brings spaces and quotes that only look right.
    if not found.isascii():
        return f"Replace the {unicodedata.name(found, 'character').lower()} there."
    return "Remove the Markdown fence." if found == "`" else "Mend the file."


def _unreadable(path: str, error: OSError) -> ConfigError:
    return ConfigError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.")
