"""Few-shot spoken digits: a prototypical network, scored on speakers that it has never heard."""

import argparse

import torch
import torch.nn.functional as F
from torch import nn

import episodic
from episodic import audio, catalog

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("root", help="the folder of the Free Spoken Digit Dataset")
parser.add_argument("--steps", type=int, default=300)
parser.add_argument("--score-episodes", type=int, default=500)
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()

corpus = catalog.get("fsdd", args.root, encoder=audio.LogMel(features=24))
corpus = audio.normalize(corpus.split("group", train=4 / 6, test=2 / 6))
# The speaker is the group, so a query is never by a speaker of the support.
train = episodic.Episodes(corpus, "train", ways=10, shots=1, queries=3)
test = episodic.Episodes(corpus, "test", ways=5, shots=1, queries=5, count=args.score_episodes)

torch.manual_seed(0)
layers = [
    nn.Conv1d(width, 64, 5, padding=2 * gap, dilation=gap)
    for width, gap in ((24, 1), (64, 2), (64, 4))
]
model = nn.ModuleList(layers).to(args.device)
optimiser = torch.optim.Adam(model.parameters(), 2e-3)


def embed(samples: episodic.Samples) -> torch.Tensor:
    states, mask = samples.input_features.transpose(1, 2), samples.attention_mask.unsqueeze(1)
    states = (states - states.sum(2, keepdim=True) / mask.sum(2, keepdim=True)) * mask
    for layer in model:
        states = layer(states).relu() * mask
    return F.normalize(states.amax(2))


def predict(episode: episodic.Episode) -> torch.Tensor:
    return 10 * embed(episode.query) @ embed(episode.support).T  # One shot is its own prototype.


with torch.no_grad():
    print("Before:", episodic.evaluate(predict, test, device=args.device))
for episode in episodic.Loader(train, steps=args.steps, device=args.device):
    optimiser.zero_grad()
    F.cross_entropy(predict(episode), episode.query.labels).backward()
    optimiser.step()
with torch.no_grad():
    print("After: ", episodic.evaluate(predict, test, device=args.device))
