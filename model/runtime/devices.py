"""Selection of the device, and of the runtime for a model on it."""

import sys
from ctypes import CDLL
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from tocsin.model.manifest import GRAPH_FILE, Manifest
from tocsin.model.runtime.base import Runtime
from tocsin.model.runtime.onnx_runtime import OnnxRuntime
from tocsin.schemas.errors import TocsinError, require_extra


def select_device(requested: str) -> Literal["cpu", "cuda"]:
    """Resolve `--device`. torch, which takes seconds to import, is imported only if there is a GPU."""
    if requested not in ("auto", "cpu", "cuda"):
        raise TocsinError(f"--device must be auto, cpu or cuda, got {requested!r}")
    has_extra = find_spec("torch") and find_spec("transformers")
    if requested != "cpu" and (has_extra or requested == "cuda") and _has_cuda_driver():
        with require_extra("train", "--device cuda"):
            import torch
        if torch.cuda.is_available():
            return "cuda"
    if requested == "cuda":
        raise TocsinError("--device is cuda, but this machine has no usable GPU: use cpu or auto")
    return "cpu"


def open_runtime(directory: Path, manifest: Manifest, requested_device: str) -> Runtime:
    device = select_device(requested_device)
    if device == "cpu" and manifest.recipe.has_graph:
        return OnnxRuntime(manifest.read_file(directory, GRAPH_FILE))
    with require_extra(
        "train", "--device cuda" if manifest.recipe.has_graph else f"The model in {directory}"
    ):
        import torch

        from tocsin.model.nn.network import Network
        from tocsin.model.runtime.torch_runtime import TorchRuntime
    return TorchRuntime(Network.load(directory, manifest), torch.device(device))


def _has_cuda_driver() -> bool:
    try:
        return CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False
