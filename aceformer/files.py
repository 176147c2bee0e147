"""Writing files so that a crash or a full disk never harms the old one."""

import os
import secrets
from pathlib import Path

from aceformer.errors import AceformerError


def write_atomically(path: Path, content: bytes | str, *, durable: bool = True) -> None:
    """Replace `path` in one step. `durable` waits for the disk, so the file also survives a power cut."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")  # apart from other threads' and machines'
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise AceformerError(
            f"Cannot write {path}: {error.strerror}. Free some space or choose another path."
        ) from error
