"""Train a small GRU on any sequence task of the catalogue, whole or by truncated BPTT."""

import argparse
import ast
from contextlib import suppress
from itertools import chain, islice, repeat

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import episodic
from episodic import catalog
from episodic.sequences import Windows

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name", help="see `episodic catalog`")
parser.add_argument("options", nargs="*", help="the recipe's, as in length=100")
parser.add_argument("--root", help="the folder with its files")
parser.add_argument("--window", type=int, help="backpropagate through only so many steps")
parser.add_argument("--steps", type=int, default=1000)
parser.add_argument("--batch-size", type=int, default=64)
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_intermixed_args()
options = dict(option.partition("=")[::2] for option in args.options)
for name, value in options.items():
    with suppress(ValueError, SyntaxError):
        options[name] = ast.literal_eval(value)
try:
    data = catalog.get(args.name, args.root, **options)
    sources = [
        data.batches(split, batch_size=args.batch_size) for split in ["train", *data.splits[1:2]]
    ]
except episodic.EpisodicError as error:
    parser.error(str(error))
if len(sources) < 2 or options.get("mixtures") or options.get("flatten") is False:
    parser.error("This needs a split to score on, flat sequences, and no mixtures.")
train, held_out = (
    episodic.Loader(Windows(s, args.window or 2**31), device=args.device) for s in sources
)


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.values = nn.Embedding(data.d_input, args.width), nn.LazyLinear(args.width)
        self.gru = nn.GRU(args.width, args.width, batch_first=True)
        self.head, self.state = nn.LazyLinear(data.d_output), None

    def forward(self, window: episodic.Samples) -> tuple[Tensor, Tensor]:
        """Return the predictions that have a target in this window, and those targets."""
        has_tokens = "input_ids" in window.inputs
        steps = self.tokens(window.input_ids) if has_tokens else self.values(window.input_values)
        # The two texts of a pair are read as rows of their own.
        outputs, state = self.gru(steps.flatten(0, -3), None if window.reset else self.state)
        self.state, labels = state.detach(), window.labels
        if data.l_output != 0:
            has_target = (labels != -100).view(*labels.shape[:2], -1)[..., 0]
            return self.head(outputs[has_target]), labels[has_target]
        last = outputs[torch.arange(len(outputs)), window.lengths.flatten() - 1]
        return self.head(last.view(len(window), -1))[window.is_last], labels[window.is_last]


def by_class(predictions: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    return predictions.view(targets.numel(), -1), targets.flatten()


torch.manual_seed(0)
model = Model().to(args.device)
optimiser = torch.optim.Adam(model.parameters(), 1e-2)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, args.steps)
for window in islice(chain.from_iterable(repeat(train)), args.steps):
    predictions, targets = model(window)
    if not len(targets):
        continue
    optimiser.zero_grad()
    if targets.is_floating_point():
        F.mse_loss(predictions, targets).backward()
    else:
        F.cross_entropy(*by_class(predictions, targets)).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimiser.step()
    schedule.step()

with torch.no_grad():
    scored = map(model, islice(held_out, 500))
    predictions, targets = map(torch.cat, zip(*scored, strict=True))
if targets.is_floating_point():
    error, trivial = F.mse_loss(predictions, targets), targets.var(0).mean()
    print(f"{data.splits[1]}: squared error {error:.5f}, and for the best constant {trivial:.5f}")
else:
    predictions, targets = by_class(predictions, targets)
    error = (predictions.argmax(1) != targets).float().mean()
    trivial = 1 - targets.bincount().max() / len(targets)
    print(f"{data.splits[1]}: error {error:.5f}, and for the commonest answer {trivial:.5f}")
