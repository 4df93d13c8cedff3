"""The inner loop that the MAML examples share, written with `torch.func`."""

import argparse
from collections.abc import Callable

import common
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.func import functional_call

import episodic

Head = tuple[Tensor, Tensor]


def add_options(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("--inner-steps", type=int, default=3, help="steps on the support set")
    parser.add_argument("--inner-lr", type=float, default=0.01, help="their size for the encoder")
    parser.add_argument("--head-lr", type=float, default=1.0, help="their size for the head")
    parser.add_argument("--second-order", action="store_true", help="differentiate through them")
    return parser


def adapted_logits(
    encoder: common.Encoder,
    head: Head,
    episode: episodic.Episode,
    targets: Tensor,
    args: argparse.Namespace,
) -> Tensor:
    """Return the query logits after a few gradient steps towards the support's `targets`."""

    def logits(weights: dict[str, Tensor], head: Head, samples: episodic.Samples) -> Tensor:
        return F.linear(functional_call(encoder, weights, (samples,)), *head)

    def support_loss(weights: dict[str, Tensor], head: Head) -> Tensor:
        return F.cross_entropy(logits(weights, head, episode.support), targets)

    weights = dict(encoder.named_parameters())
    for _ in range(args.inner_steps):
        # First order: the inner gradients are constants to the outer loop.
        with torch.set_grad_enabled(args.second_order and torch.is_grad_enabled()):
            gradients, head_gradients = torch.func.grad(support_loss, argnums=(0, 1))(weights, head)
        weights = {name: weights[name] - args.inner_lr * gradients[name] for name in weights}
        head = tuple(w - args.head_lr * g for w, g in zip(head, head_gradients, strict=True))
    return logits(weights, head, episode.query)


def meta_train(
    model: torch.nn.Module,
    predict: Callable[[episodic.Episode], Tensor],
    targets: Callable[[episodic.Samples], Tensor],
    episodes: episodic.Episodes,
    args: argparse.Namespace,
) -> None:
    """Run the outer loop, and print the accuracy before and after."""
    model.eval()
    print("Before:", common.score(predict, episodes.corpus, args))
    model.train()
    optimizer = torch.optim.Adam(model.parameters(), args.lr)
    for batch in episodic.Loader(episodes, args.batch_size, steps=args.steps, device=args.device):
        optimizer.zero_grad()
        for episode in batch:
            loss = F.cross_entropy(predict(episode), targets(episode.query))
            (loss / batch.global_size).backward()
        optimizer.step()
    model.eval()
    print("After:", common.score(predict, episodes.corpus, args))
