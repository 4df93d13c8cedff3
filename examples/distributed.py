"""One learner's step, shared by the torchrun, Accelerate and Lightning examples."""

import argparse
from collections.abc import Callable
from pathlib import Path

import common
import orjson
import torch
import torch.distributed as dist
from torch import Tensor

import episodic


def parser(description: str) -> argparse.ArgumentParser:
    options = common.parser(description, scores=False)
    options.add_argument("--temperature", type=float, default=0, help="above 0, distils a teacher")
    options.add_argument("--out", type=Path, required=True, help="for checkpoints and the log")
    options.add_argument("--episodes", type=int, default=1000, help="how many to train on in all")
    options.add_argument("--save-every", type=int, default=20, help="steps between checkpoints")
    return options


def training_loader(args: argparse.Namespace, device: torch.device | None) -> episodic.Loader:
    episodes = common.training_episodes(common.load_corpus(args), args, count=args.episodes)
    return episodic.Loader(episodes, args.batch_size, device=device)


def set_meta_gradient(
    encoder: common.Encoder,
    batch: episodic.EpisodeBatch,
    args: argparse.Namespace,
    backward: Callable[[Tensor], None] = Tensor.backward,
) -> None:
    """Leave on every rank the gradient of the mean loss over the whole step's episodes."""
    # Zeros, not None: a rank may have no episodes in the last step, and must still take part.
    for parameter in encoder.parameters():
        parameter.grad = torch.zeros_like(parameter)
    for episode in batch:
        # Dropout then depends on the episode alone, not on its rank or on a restart.
        torch.manual_seed(args.seed * 2**32 + episode.index)
        loss = common.meta_loss(encoder, episode, args.temperature)
        backward(loss / batch.global_size)
        with (args.out / "log.jsonl").open("ab") as log:
            log.write(orjson.dumps({"episode": episode.index, "loss": loss.item()}) + b"\n")
    # By hand, because DistributedDataParallel misses gradients taken through torch.func.
    if dist.is_initialized():
        for parameter in encoder.parameters():
            dist.all_reduce(parameter.grad)
