"""How kernels are compiled, and where the machine code is kept.

Numba's own cache raises on a read-only install and on a truncated file, and misses an edit to a
kernel in another file. This one is keyed on all the kernels' sources, and is never needed.
"""

import hashlib
import logging
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would break comparisons with NaN. Without the runtime, a view costs no reference count.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}

log = logging.getLogger(__name__)


def kernel(function: Function) -> Function:
    """Compile a function that Python calls: on first use, cached, and free of the GIL."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = _MachineCode(f"{function.__module__}.{function.__name__}")
    return cast(Function, dispatcher)


def stage(function: Function) -> Function:
    """Compile a function into the kernels that call it."""
    options = {"no_cpython_wrapper": True, "forceinline": True, "pipeline_class": _StageCompiler}
    return cast(Function, numba.njit(**options, **_OPTIONS)(function))


class StageCode(JITCodeLibrary):  # type: ignore[misc]
    """Left as IR, to be optimised once, in its kernel.

    Numba would also make machine code for each stage alone. That is slow, and a first run would call
    those copies, which round differently from the ones in the cache.
    """

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the callers
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"


class _StageCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _library: None, *rest: Any) -> None:
        super().__init__(typing, target, StageCode(target.codegen(), "stage"), *rest)


@cache
def _folder() -> Path | None:
    """The first cache folder that is ours alone; what it holds is run as code."""
    user = os.getuid() if hasattr(os, "getuid") else None
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for folder in Path(home, "denoise"), Path(tempfile.gettempdir(), f"denoise-cache-{user}"):
        with suppress(OSError):
            if folder.is_absolute():
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                status = folder.lstat()
                private = user is None or (status.st_uid == user and not status.st_mode & 0o022)
                if private and os.access(folder, os.W_OK):
                    return folder
    return None


@cache
def _sources() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


class _MachineCode(NullCache):  # type: ignore[misc]
    """One file for each kernel, signature, processor and version, written whole or not at all."""

    def __init__(self, name: str) -> None:
        self.name = name

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        layout = [getattr(argument, "key", argument) for argument in signature]
        key = repr((self.name, layout, codegen.magic_tuple(), numba.__version__, sys.version))
        folder = _folder()
        return folder and folder / hashlib.sha256(key.encode() + _sources()).hexdigest()[:32]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if path := self._path(sig, target_context.codegen()):
            with suppress(OSError):
                stored = path.read_bytes()
                if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                    # All that loaded code needs; numba's full refresh would take a third of a second.
                    rtsys.initialize(target_context)
                    return CompileResult._rebuild(target_context, *pickle.loads(stored[32:]))
        log.info("compiling for this machine, once; this takes a few seconds")
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if path := self._path(sig, cres.codegen):
            code = serialize.dumps(cres._reduce())
            with suppress(OSError):
                with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
                    partial.write(hashlib.sha256(code).digest() + code)
                os.replace(partial.name, path)
