"""Keeps a config that spells out a secret from being copied into a bundle, which is meant to be committed."""

import os
import re

from driftkeel.config.document import read_document
from driftkeel.config.named_files import values_in
from driftkeel.errors import ConfigError

_NAME = r"authorization|cookie|credential|(?<![a-z])key|apikey|password|passwd|pwd|secret|sig(nature)?\b|token"
# A variable is read as $, and {{ begins a placeholder.
_LOGIN = r"://[^/@:]*:[^$/][^/]*@|https?://[^/@:$]+@"
_IN_ADDRESS = re.compile(rf"{_LOGIN}|[?&;]([\w-]*({_NAME})|auth|code)=(?!\$|\{{\{{)", re.IGNORECASE)
_IN_FIELD = re.compile(rf"\.(headers|body)\.(.*\.)?[^.]*({_NAME})[^.]*$", re.IGNORECASE)


def refuse_inline_secrets(config: bytes) -> None:
    for key, value in values_in(read_document(config, dict.fromkeys(os.environ, "$"))):
        if isinstance(value, str) and (
            _IN_ADDRESS.search(value) or (_IN_FIELD.search(key) and not value.endswith("$") and "{{" not in value)
        ):
            raise ConfigError(f"{key}: this holds a secret, and the bundle holds the config; write it as ${{NAME}}")
    # The file is copied as it is, so a line that is commented out counts too.
    for number, line in enumerate(config.decode(errors="replace").splitlines(), start=1):
        if _IN_ADDRESS.search(re.sub(r"\$\{[^}]*\}", "$", "".join(re.split(r"(?:^|\s)#", line, maxsplit=1)[1:]))):
            raise ConfigError(f"line {number}: this comment holds a secret, and the bundle holds the config; remove it")
