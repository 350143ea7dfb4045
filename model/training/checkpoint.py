"""The training state at the end of an epoch, saved so that interrupted training can resume."""

from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn


@dataclass
class Checkpoint:
    """`progress` contains the trainer's counters and best weights. `restore` updates all state in place."""

    path: Path
    parameters: dict[str, nn.Parameter]
    optimizer: torch.optim.Optimizer
    progress: dict[str, Tensor]

    def save(self) -> None:
        tensors = {f"progress/{name}": value for name, value in self.progress.items()}
        for name, parameter in self.parameters.items():
            tensors[f"weights/{name}"] = parameter.detach()
            for state_key, value in self.optimizer.state[parameter].items():
                tensors[f"optimiser/{name}/{state_key}"] = value
        temporary_path = self.path.with_suffix(".tmp")
        safetensors.torch.save_file(tensors, temporary_path)
        temporary_path.replace(self.path)

    def restore(self) -> None:
        if not self.path.exists():
            return
        for key, value in safetensors.torch.load_file(self.path).items():
            match key.split("/"):
                case ["progress", name]:
                    self.progress[name].copy_(value)
                case ["weights", name]:
                    self.parameters[name].data.copy_(value)
                case ["optimiser", name, state_key]:
                    parameter = self.parameters[name]
                    self.optimizer.state[parameter][state_key] = value.to(parameter.device, copy=True)
