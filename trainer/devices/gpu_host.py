"""What a machine with an NVIDIA GPU needs, beside TensorFlow."""

import ctypes
import glob
import os
import sysconfig

from trainer.common.errors import InputError

# Unlike the driver's files in /proc, a container has these only for the GPUs that it was given.
DEVICE_FILES = "/dev/nvidia[0-9]*"


def load_cusolver() -> None:
    """Loads cuSOLVER from its wheel, if that is installed.

    TensorFlow 2.21 looks for each CUDA library in its wheel's folder, except for this one.
    """
    for path in glob.glob(f"{sysconfig.get_path('purelib')}/nvidia/cusolver/lib/libcusolver.so.*"):
        ctypes.CDLL(path)


def has_gpu() -> bool:
    """Returns whether an NVIDIA GPU is attached, and not hidden by CUDA_VISIBLE_DEVICES."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return bool(glob.glob(DEVICE_FILES)) and not is_hidden


def unusable() -> InputError:
    """Returns the error for a GPU that is attached, but that TensorFlow cannot use."""
    return InputError(
        "This machine has an NVIDIA GPU, but TensorFlow cannot use it, and a CPU would train far "
        "more slowly. Install the CUDA libraries as docs/install.md describes, and check the "
        "driver with nvidia-smi; --verbose shows TensorFlow's reason. To train on the CPU all the "
        "same, set train.device=cpu."
    )
