"""Compiled kernels on disk, a file each.

This takes the place of Numba's `cache=True`, which fails without a writable folder, ignores one
that is warm but read-only, and misses a change in a kernel that another file calls. That cache
also loads the whole compiler, which makes each start about half as long again, and 25 MB larger.

It uses Numba's internals, so pyproject.toml caps Numba at the newest version that was tested.
"""

import hashlib
import inspect
import os
import pickle
import re
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from pifa.errors import OutputError
from pifa.storage.files import replacing

_PACKAGE = Path(__file__).parents[1]
_CHECKSUM_BYTES = 4


class KernelCache(NullCache):  # type: ignore[misc]
    """Loads and saves one function's machine code, as Numba's dispatcher asks it to."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._name(signature, context.codegen())
        for folder in _folders():
            with suppress(OSError):
                stored = (folder / name).read_bytes()
                content = stored[_CHECKSUM_BYTES:]
                if stored == _with_checksum(content):  # damaged machine code would crash
                    rtsys.initialize(context)
                    return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        name = self._name(signature, compiled.codegen)
        # The annotation is a listing for people, which is slow to print.
        content = dumps(compiled._replace(type_annotation=None)._reduce())
        for folder in _folders():
            with suppress(OSError, OutputError):
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name) as partial:
                    partial.write_bytes(_with_checksum(content))
                return

    def _name(self, signature: Any, codegen: Any) -> str:
        """A file name that changes with all that the machine code depends on."""
        versions = sys.implementation.cache_tag, numba.__version__, np.__version__
        source = _digest(Path(inspect.getfile(self._function)))
        key = repr((signature, codegen.magic_tuple(), versions, source, numba.config.BOUNDSCHECK))
        return f"{self._function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.nbc"


def _with_checksum(content: bytes) -> bytes:
    # Starting the sum at 1 keeps a file of zeros from passing.
    return zlib.crc32(content, 1).to_bytes(_CHECKSUM_BYTES) + content


@cache
def _digest(file: Path) -> str:
    """A hash of a source file, and of all the files in this package that it imports from."""
    source = file.read_bytes()
    for module in re.findall(r"(?m)^from pifa\.(\S+) import", source.decode()):
        path = _PACKAGE.joinpath(*module.split("."))
        source += _digest(
            path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        ).encode()
    return hashlib.sha256(source).hexdigest()


def _folders() -> Iterator[Path]:
    """The folders of the cache. All of them are read, and the first writable one is written."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "pifa")
    else:
        yield _PACKAGE / "__pycache__"
        users_folder = Path(user_cache_dir("pifa", False))
        if users_folder.is_absolute():  # for a user without a home it is relative
            yield users_folder
    with suppress(OSError):
        yield _private_folder()


def _private_folder() -> Path:
    """A temporary folder of this user's alone.

    Whoever can write in it can run code in this process, so one that others can write is refused.
    """
    if not hasattr(os, "geteuid"):  # on Windows, each user has a temporary folder
        return Path(tempfile.gettempdir(), "pifa")
    folder = Path(tempfile.gettempdir(), f"pifa-{os.geteuid()}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(folder)
    return folder
