"""Array types, and the decorators that compile the loops which arrays can't express."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.int32]
"""The store's keys of members, threads or forums. They are small and dense, so they index arrays."""
Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]

NO_KEYS: Keys = np.empty(0, np.int32)

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> Path:
    """Numba misses a change to a kernel that another file calls, so each version of the kernels has its own cache."""
    package = Path(__file__).parent
    sources = (path.read_bytes() for path in sorted(package.glob("*/*.py")))
    digest = hashlib.sha256(b"".join([Path(__file__).read_bytes(), *(text for text in sources if b"kernel\n" in text)]))
    return Path(numba.config.CACHE_DIR or package / "__pycache__") / f"kernels-{digest.hexdigest()[:12]}"


numba.config.CACHE_DIR = str(_cache_folder())


def kernel(function: Function) -> Function:
    """Compile a short loop. It keeps the interpreter lock, which is dear to win back."""
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))


def long_kernel(function: Function) -> Function:
    """Compile a loop that lets other threads run beside it."""
    return cast(Function, numba.njit(cache=True, error_model="numpy", nogil=True)(function))


def vector_kernel(function: Function) -> Function:
    """Like `kernel`, and free to fuse a multiplication with an addition."""
    return cast(Function, numba.njit(cache=True, error_model="numpy", fastmath={"contract"})(function))


def inner_kernel(function: Function) -> Function:
    """Compile a step that allocates nothing. It counts no references to arrays, which would cost more than its work."""
    return cast(Function, numba.njit(cache=True, error_model="numpy", _nrt=False, forceinline=True)(function))


def grown(array: Records, length: int) -> Records:
    """The array itself if it is long enough, or a longer copy padded with zeros, which cost nothing until written."""
    if length <= len(array):
        return array
    longer = np.zeros((length * 5 // 4, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer


def offsets(keys: Keys, count: int) -> Ints:
    """Where each key's run begins once `keys` is sorted, and where the last one ends."""
    return np.concatenate(([0], np.cumsum(np.bincount(keys, minlength=count))))


@long_kernel
def group_order(keys: Keys, starts: Ints) -> Ints:
    """A stable argsort of `keys` in linear time, given their `offsets`."""
    cursor = starts.copy()
    order = np.empty(len(keys), np.int64)
    for position in range(len(keys)):
        order[cursor[keys[position]]] = position
        cursor[keys[position]] += 1
    return order
