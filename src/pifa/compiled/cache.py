"""Compiled kernels on disk, a file each.

Numba's own cache fails without a writable folder, ignores one that is warm but read-only, misses a
change in a kernel that another file calls, and loads the whole compiler before it reads a file.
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
_SEAL = 4  # bytes


class KernelCache(NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._name(signature, context.codegen())
        for folder in _folders():
            with suppress(OSError):
                stored = (folder / name).read_bytes()
                if stored == _sealed(content := stored[_SEAL:]):  # damaged code would crash
                    rtsys.initialize(context)
                    return CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        name, content = self._name(signature, compiled.codegen), dumps(compiled._reduce())
        for folder in _folders():
            with suppress(OSError, OutputError):
                folder.mkdir(parents=True, exist_ok=True)
                with replacing(folder / name) as partial:
                    partial.write_bytes(_sealed(content))
                return

    def _name(self, signature: Any, codegen: Any) -> str:
        versions = sys.implementation.cache_tag, numba.__version__, np.__version__
        source = _digest(Path(inspect.getfile(self._function)))
        key = repr((signature, codegen.magic_tuple(), versions, source, numba.config.BOUNDSCHECK))
        return f"{self._function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:32]}.nbc"


def _sealed(content: bytes) -> bytes:
    return zlib.crc32(content, 1).to_bytes(_SEAL) + content


@cache
def _digest(file: Path) -> str:
    """Of a source file, and of all in this package that it imports from."""
    source = file.read_bytes()
    for module in re.findall(r"(?m)^from pifa\.(\S+) import", source.decode()):
        path = _PACKAGE.joinpath(*module.split("."))
        source += _digest(
            path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        ).encode()
    return hashlib.sha256(source).hexdigest()


def _folders() -> Iterator[Path]:
    """All are read, and the first that can be is written."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR, "pifa")
    else:
        yield _PACKAGE / "__pycache__"
        if (own := Path(user_cache_dir("pifa", False))).is_absolute():  # not so without a home
            yield own
    with suppress(OSError):
        yield _private_folder()


def _private_folder() -> Path:
    """Whoever can write in it can run code here, so one that another user made is refused."""
    if not hasattr(os, "geteuid"):  # on Windows, each user has a temporary folder
        return Path(tempfile.gettempdir(), "pifa")
    folder = Path(tempfile.gettempdir(), f"pifa-{os.geteuid()}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(folder)
    return folder
