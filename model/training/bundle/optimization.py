"""The batches, losses and training loop that the teacher and the student share."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tocsin.model.nn.tensors import use_mixed_precision
from tocsin.model.progress import console, track_progress
from tocsin.model.training.bundle.corpus import IGNORED_TAG

BATCHES_PER_BUCKET = 32
WARMUP_SHARE = 0.06
REPORT_COUNT = 10
MAX_GRADIENT_NORM = 3
WEIGHT_DECAY = 0.05

type Batch = tuple[Tensor, int]  # the rows, and their padded length


def sample_batches(epochs: Tensor, lengths: Tensor, batch_size: int) -> list[Batch]:
    """Return shuffled batches of rows with similar lengths. Row n occurs `epochs[n]` times on average."""
    rows = torch.repeat_interleave((epochs + torch.rand_like(epochs)).long())
    rows = rows[torch.randperm(len(rows), device=rows.device)]
    bucket_size = batch_size * min(BATCHES_PER_BUCKET, len(rows) // batch_size)
    buckets = rows[: len(rows) // bucket_size * bucket_size].view(-1, bucket_size)
    # Noise keeps a batch from holding only one corpus, as corpora differ in length.
    order = (lengths[buckets] * (1 + 0.3 * torch.rand(buckets.shape, device=rows.device))).argsort(1)
    batches = buckets.gather(1, order).view(-1, batch_size)
    batches = batches[torch.randperm(len(batches), device=rows.device)]
    return list(zip(batches, lengths[batches].amax(1).tolist(), strict=True))


def train_module(
    module: nn.Module,
    compute_losses: Callable[[Tensor, int], dict[str, Tensor]],
    batches: list[Batch],
    learning_rates: Mapping[str, float],
    title: str,
) -> None:
    """`learning_rates` holds the peak rate of each of the module's attributes."""
    groups: dict[tuple[float, float], list[nn.Parameter]] = {}
    for name, parameter in module.train().named_parameters():
        key = learning_rates[name.partition(".")[0]], WEIGHT_DECAY * (parameter.ndim > 1)
        groups.setdefault(key, []).append(parameter)
    optimizer = torch.optim.AdamW(
        [{"params": group, "lr": rate, "weight_decay": decay} for (rate, decay), group in groups.items()],
        betas=(0.9, 0.98),
        fused=True,
    )
    step_count, parameters, history = len(batches), list(module.parameters()), []
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / step_count / WARMUP_SHARE, 1 - step / step_count)
    )
    for step, (rows, length) in enumerate(track_progress(batches, title), 1):
        with use_mixed_precision(rows.device):
            losses = compute_losses(rows, length)
        values = torch.stack(list(losses.values()))
        values.sum().backward()
        torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
        optimizer.step()
        optimizer.zero_grad()
        scheduler.step()
        history.append(values.detach())
        if len(history) >= step_count // REPORT_COUNT:
            means = zip(losses, torch.stack(history).mean(0).tolist(), strict=True)
            console.print(f"{title}, step {step}/{step_count}:", *(f"{k} {mean:.3f}" for k, mean in means))
            history.clear()


def compute_masked_bce(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the mean loss of each column. A NaN target contributes 0."""
    losses = F.binary_cross_entropy_with_logits(
        logits.float(), targets.float().nan_to_num().expand_as(logits), reduction="none"
    )
    return (losses * targets.isfinite()).flatten(0, -2).mean(0)


def compute_tag_loss(logits: Tensor, tags: Tensor) -> Tensor:
    loss = F.cross_entropy(logits.flatten(0, 1).float(), tags.flatten().long(), reduction="sum")
    return loss / (tags != IGNORED_TAG).sum().clamp(min=8 * len(tags))
