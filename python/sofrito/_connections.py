"""The number of hardware queues, which the CUDA driver reads once, as it starts."""

import ctypes
import os
import warnings

_VARIABLE = "CUDA_DEVICE_MAX_CONNECTIONS"
_NOT_INITIALIZED = 3


def _driver_has_started() -> bool:
    """PyTorch does not know: `torch.cuda.is_available()` starts the driver, but not PyTorch."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != _NOT_INITIALIZED)


_TOO_LATE = _VARIABLE not in os.environ and _driver_has_started()
CONNECTIONS = os.environ.setdefault(_VARIABLE, "8" if _TOO_LATE else "32")


def warn_if_too_late() -> None:
    if _TOO_LATE:
        warnings.warn(
            "CUDA has 8 hardware queues, not 32, so at most 8 slices run at once; import sofrito "
            "before anything uses CUDA, even torch.cuda.is_available()",
            RuntimeWarning,
            stacklevel=3,
        )
