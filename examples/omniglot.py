"""A prototypical network on Omniglot, scored on alphabets that it has never seen."""

import argparse

import torch
import torch.nn.functional as F
from torch import nn

import episodic
from episodic import catalog, images

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("root", help="the folder with Omniglot's zip files")
parser.add_argument("--steps", type=int, default=2000)
parser.add_argument("--score-episodes", type=int, default=1000)
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()

corpus = catalog.get("omniglot", args.root)
turned = images.with_rotations(corpus.select(split="train"))
train = episodic.Episodes(turned, ways=20, shots=1, queries=3)
test = episodic.Episodes(corpus, "test", ways=5, shots=1, queries=15, count=args.score_episodes)
# Ink is 0 and paper 1. Once that is inverted, padding with zeros adds paper.
transform = [
    lambda batch, key: batch.with_inputs(pixel_values=1 - batch.pixel_values),
    images.RandomCrop(padding=2),
]

torch.manual_seed(0)
layers = []
for channels in (1, 64, 64, 64):  # Each block halves the image, and the last leaves 64 numbers.
    layers += [
        nn.Conv2d(channels, 64, 3, padding=1),
        nn.BatchNorm2d(64),
        nn.MaxPool2d(2),
        nn.ReLU(),
    ]
model = nn.Sequential(*layers, nn.Flatten()).to(args.device)
optimiser = torch.optim.Adam(model.parameters(), 2e-3)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, args.steps)


def predict(episode: episodic.Episode) -> torch.Tensor:
    pixels = torch.cat([episode.support.pixel_values, episode.query.pixel_values])
    support, query = model(pixels).split([len(episode.support), len(episode.query)])
    centres = support.unflatten(0, (episode.support.ways, -1)).mean(1)  # Support is class by class.
    return -torch.cdist(query, centres).square()


for episode in episodic.Loader(train, steps=args.steps, transform=transform, device=args.device):
    optimiser.zero_grad()
    F.cross_entropy(predict(episode), episode.query.labels).backward()
    optimiser.step()
    schedule.step()

model.eval()
with torch.no_grad():
    report = episodic.evaluate(predict, test, transform=transform, device=args.device)
print("Test alphabets:", *sorted({name.split("/")[0] for name in corpus.classes("test")}))
print(f"5-way 1-shot: {report}")
