"""Which device and precision `auto` means on this machine."""

import contextlib
import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Optional

import torch

from allennlp_kd.errors import InputError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose_device(device: str = "auto") -> torch.device:
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", str(device)):
        raise InputError(f"There is no device {device!r}. Choose from: auto, cpu, cuda, cuda:N, mps.")
    chosen = torch.device(device)
    if chosen.type == "cuda":
        if (chosen.index or 0) >= torch.cuda.device_count():
            raise InputError(
                f"The device {device!r} is not available: PyTorch sees {torch.cuda.device_count()} GPUs. "
                "Use the device auto or cpu, or install a CUDA build of PyTorch."
            )
        return torch.device("cuda", chosen.index or 0)
    if chosen.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("The device 'mps' is not available: PyTorch sees no Apple GPU. Use the device auto or cpu.")
    return chosen


def numbered_device(number: int) -> torch.device:
    """AllenNLP numbers GPUs from 0, and calls the CPU -1."""
    return choose_device("cpu" if number < 0 else f"cuda:{number}")


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 runs, and is several times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    capabilities = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def choose_precision(precision: str, device: torch.device) -> str:
    if device.type == "mps":
        if precision not in ("auto", "fp32"):
            raise InputError(
                f"An Apple GPU runs in fp32 only, and the precision is {precision}. Use the precision auto."
            )
        return "fp32"
    if precision == "fp16" and device.type != "cuda":
        raise InputError("The precision fp16 needs a GPU. Use the precision auto.")
    if precision != "auto":
        return precision
    if has_native_bf16(device):
        return "bf16"
    # Cards before Volta have no tensor cores, and gain nothing from fp16.
    return "fp16" if device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 7 else "fp32"


def autocast(device: torch.device, precision: str) -> AbstractContextManager[Optional[object]]:
    """Open one for each training step: its casts of the weights go stale at an update."""
    return contextlib.nullcontext() if precision == "fp32" else torch.autocast(device.type, DTYPES[precision])


@contextlib.contextmanager
def kernels_for(precision: str) -> Iterator[None]:
    """Our batches differ in length. cuDNN's attention compiles a kernel for each, and so does oneDNN, which in fp32
    on x86 does only GELU."""
    enabled, attention = torch.backends.mkldnn.enabled, getattr(torch.backends.cuda, "cudnn_sdp_enabled", bool)()
    if attention:
        torch.backends.cuda.enable_cudnn_sdp(False)
    if precision == "fp32" and platform.machine() in ("x86_64", "AMD64"):
        torch.backends.mkldnn.enabled = False
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = enabled
        if attention:
            torch.backends.cuda.enable_cudnn_sdp(True)


def keep_freed_memory() -> None:
    """By default glibc returns each large tensor to the kernel, and the next step faults it in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 32 << 20)
