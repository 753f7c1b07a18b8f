"""Shortcuts through numba's internals, for the versions that they were tested on.

They halve a first run, and take a third of a second off every other.
"""

import gc
import hashlib
import logging
import os
import pickle
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from llvmlite import binding
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.runtime import rtsys

from .cache import cache_folder

log = logging.getLogger(__name__)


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


class StageCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _library: None, *rest: Any) -> None:
        super().__init__(typing, target, StageCode(target.codegen(), "stage"), *rest)


class _KernelCode(JITCodeLibrary):  # type: ignore[misc]
    """Optimised in one pass. Numba's other two are for reference counts, which kernels do not have."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def _optimize_final_module(self) -> None:
        tuning = binding.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization, tuning.slp_vectorization = True, False
        # Our loops are short: copies of their bodies would take longer to compile, and run no faster.
        tuning.loop_interleaving = tuning.loop_unrolling = False
        passes = binding.create_pass_builder(self.codegen._tm, tuning)
        binding.set_option("", "-enable-epilogue-vectorization=false")
        try:
            passes.getModulePassManager().run(self._final_module, passes)
        finally:  # the option is the whole process's
            binding.set_option("", "-enable-epilogue-vectorization=true")


class KernelCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, typing: Any, target: Any, _library: None, *rest: Any) -> None:
        super().__init__(typing, target, code := _KernelCode(target.codegen(), "kernel"), *rest)
        code.enable_object_caching()

    def compile_extra(self, function: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()  # it would search the compiler's many objects again and again
        try:
            return super().compile_extra(function)
        finally:
            if collecting:
                gc.enable()


class MachineCode(NullCache):  # type: ignore[misc]
    """One file for each kernel, signature and processor, written whole or not at all."""

    def __init__(self, name: str) -> None:
        self.name = name

    def _path(self, signature: Any, codegen: Any) -> Path | None:
        layout = [getattr(argument, "key", argument) for argument in signature]
        key, folder = repr((self.name, layout, codegen.magic_tuple())), cache_folder()
        return folder and folder / hashlib.sha256(key.encode()).hexdigest()[:32]

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if path := self._path(sig, target_context.codegen()):
            with suppress(OSError):
                stored = path.read_bytes()
                if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                    rtsys.initialize(target_context)  # all that loaded code needs of numba's slow refresh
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
