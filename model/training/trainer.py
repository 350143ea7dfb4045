"""The training loop of every recipe."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import f1_score
from torch import Tensor
from torch.nn import functional as F

from tocsin.model.datasets.examples import Dataset
from tocsin.model.nn.heads import HeadOutput
from tocsin.model.nn.tensors import pad_rows, use_mixed_precision
from tocsin.model.progress import console, track_progress
from tocsin.model.text.tokenization import encode_first_windows, get_mask_id
from tocsin.model.training.checkpoint import Checkpoint
from tocsin.model.training.initialization import Model
from tocsin.model.training.recipes import Recipe

BATCHES_PER_BUCKET = 16
PRIORITY_WEIGHT = 10
MAX_GRADIENT_NORM = 5


class Trainer:
    """Trains all members on the same batches. With folds, member k skips fold k, and stops early on it."""

    def __init__(self, model: Model, data: Dataset) -> None:
        self.network, self.recipe = model.network, model.network.recipe
        self.parameters = {name: p for name, p in self.network.named_parameters() if p.requires_grad}
        self.device = next(iter(self.parameters.values())).device
        self.rows = encode_first_windows(model.tokenizer, data.texts, self.recipe)
        self.mask_id = get_mask_id(model.tokenizer)
        self.targets = torch.from_numpy(data.targets).to(self.device)
        self.priority = torch.from_numpy(data.priority).to(self.device)
        counts = self.targets.nansum(0).clamp(min=1)
        self.class_weights = (counts.max() / counts) ** self.recipe.class_weight
        folds = (
            data.assign_folds(self.recipe.folds, self.recipe.seed)
            if self.recipe.folds
            else np.full(len(data), -1)
        )
        self.held_out = torch.from_numpy(
            folds == np.arange(self.recipe.members)[:, None]
        )  # [members, examples]
        self.train_indexes = (~self.held_out).any(0).nonzero()[:, 0]
        self.steps_per_epoch = math.ceil(len(self.train_indexes) / self.recipe.batch_size)

        self.learning_rates = [self.recipe.learning_rate, self.recipe.encoder_learning_rate]
        parts = ("head.", "encoder.")
        groups = [
            {"params": [p for name, p in self.parameters.items() if name.startswith(part)]} for part in parts
        ]
        self.optimizer = torch.optim.Adam(groups, weight_decay=self.recipe.l2, fused=True)

    def fit(self, checkpoint_path: Path, title: str) -> list[float]:
        """Returns each member's macro F1 on its fold, if there are folds."""
        recipe = self.recipe
        best = {name: p.detach().clone() for name, p in self.parameters.items()} if recipe.folds else {}
        epochs, best_f1, stale_epochs = (
            torch.tensor(0),
            -torch.ones(recipe.members),
            torch.zeros(recipe.members),
        )
        progress = best | {"epochs": epochs, "best_f1": best_f1, "stale": stale_epochs}
        checkpoint = Checkpoint(checkpoint_path, self.parameters, self.optimizer, progress)
        checkpoint.restore()
        if epochs:
            console.print(f"{title}: resuming after epoch {int(epochs)}")

        while epochs < recipe.epochs and (stale_epochs < recipe.patience).any():
            heading = f"{title}, epoch {int(epochs) + 1}"
            report = f"{heading}: loss {self._run_epoch(int(epochs), heading):.3f}"
            if recipe.folds:
                f1 = self._compute_held_out_f1()
                improved = (f1 > best_f1) & (stale_epochs < recipe.patience)
                best_f1[improved] = f1[improved]
                stale_epochs.add_(1)[improved] = 0
                for name, parameter in self.parameters.items():
                    by_member = parameter.detach().view(recipe.members, -1)
                    best[name].view_as(by_member)[improved] = by_member[improved]
                report += f", held-out macro F1 {f1.mean():.3f}"
            epochs += 1
            checkpoint.save()
            console.print(report)

        self.network.load_state_dict(best, strict=False)
        self.network.eval()
        return best_f1.tolist() if recipe.folds else []

    def _run_epoch(self, epoch: int, title: str) -> float:
        torch.manual_seed(self.recipe.seed * 1000 + epoch)  # so a resumed run equals an uninterrupted one
        self.network.train()
        total = 0.0
        for step, batch in enumerate(
            track_progress(self._shuffle_batches(), title), epoch * self.steps_per_epoch
        ):
            for group, rate in zip(self.optimizer.param_groups, self.learning_rates, strict=True):
                group["lr"] = rate * get_learning_rate_factor(
                    self.recipe, step, self.steps_per_epoch * self.recipe.epochs
                )
            ids, mask = pad_rows([self.rows[index] for index in batch], self.device)
            ids = ids.masked_fill(
                torch.rand_like(ids, dtype=torch.float) < self.recipe.word_dropout, self.mask_id
            )
            with use_mixed_precision(self.device):
                output = self.network(ids, mask)
            loss = self._compute_loss(output, batch)
            self.optimizer.zero_grad()
            loss.backward()
            self._clip_gradients()
            self.optimizer.step()
            total += loss.item()
        return total / self.steps_per_epoch / self.recipe.members

    def _clip_gradients(self) -> None:
        """Class weights can reach 100. Members that train on different folds are clipped separately."""
        group_count = self.recipe.members if self.recipe.folds else 1
        gradients = [p.grad.view(group_count, -1) for p in self.parameters.values() if p.grad is not None]
        norms = torch.stack([gradient.norm(dim=1) for gradient in gradients]).norm(dim=0)
        scale = (MAX_GRADIENT_NORM / norms).clamp(max=1)[:, None]
        for gradient in gradients:
            gradient *= scale

    def _compute_loss(self, output: HeadOutput, batch: Tensor) -> Tensor:
        targets, priority = self.targets[batch], self.priority[batch]
        filled_targets = targets.nan_to_num()
        if self.recipe.multi_label:
            losses = F.binary_cross_entropy_with_logits(
                output.logits,
                filled_targets.expand_as(output.logits),
                weight=targets.isfinite().float(),
                pos_weight=self.class_weights,
                reduction="none",
            ).sum(-1)
            losses = (
                losses
                + PRIORITY_WEIGHT
                * priority.isfinite()
                * (output.priority.sigmoid() - priority.nan_to_num()) ** 2
            )
        else:
            shares = filled_targets / filled_targets.sum(-1, keepdim=True).clamp(min=1)
            losses = -(output.logits * shares * self.class_weights).sum(-1)
        in_training_fold = ~self.held_out[:, batch].to(self.device)
        return (losses * in_training_fold).sum() / len(batch) + output.penalty

    def _shuffle_batches(self) -> list[Tensor]:
        """Return random batches of texts of similar length, which need little padding."""
        shuffled = self.train_indexes[torch.randperm(len(self.train_indexes))]
        pools = shuffled.split(self.recipe.batch_size * BATCHES_PER_BUCKET)
        batches = [batch for pool in pools for batch in self._batch_by_length(pool)]
        return [batches[index] for index in torch.randperm(len(batches))]

    def _batch_by_length(self, examples: Tensor) -> Sequence[Tensor]:
        lengths = torch.tensor([len(self.rows[index]) for index in examples])
        return examples[lengths.argsort(stable=True)].split(self.recipe.batch_size)

    @torch.no_grad()
    def _compute_held_out_f1(self) -> Tensor:
        self.network.eval()
        predicted = torch.zeros_like(self.held_out, dtype=torch.long)
        with use_mixed_precision(self.device):
            labels = self.network.head.compute_label_vectors()
            for batch in self._batch_by_length(self.held_out.any(0).nonzero()[:, 0]):
                output = self.network(*pad_rows([self.rows[index] for index in batch], self.device), labels)
                predicted[:, batch] = output.logits.argmax(-1).cpu()
        # Of several gold labels, the predicted one counts.
        gold = (self.targets.nan_to_num().cpu() * (1 + F.one_hot(predicted, self.targets.shape[1]))).argmax(
            -1
        )
        scores = [
            f1_score(truth[fold], prediction[fold], average="macro") if fold.any() else 0.0
            for truth, prediction, fold in zip(gold, predicted, self.held_out, strict=True)
        ]
        return torch.tensor(scores, dtype=torch.float)


def get_learning_rate_factor(recipe: Recipe, step: int, steps: int) -> float:
    """Return the multiplier of the learning rate at `step`."""
    match recipe.schedule:
        case "constant":
            return 1
        case "decay":
            return 0.95 ** (step // 1000)
        case "triangle":
            return min((step + 1) / (0.1 * steps), (steps - step) / (0.9 * steps))
