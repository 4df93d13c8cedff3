"""Class-incremental learning with and without a replay buffer, on images or on texts."""

import argparse

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

import episodic
from episodic import continual

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="images, or with --tokenizer texts")
parser.add_argument("--tokenizer", help="a Hugging Face name or folder")
parser.add_argument("--stages", type=int, default=5)
parser.add_argument("--epochs", type=int, default=5, help="passes over each stage")
parser.add_argument("--memory", type=int, default=20, help="samples kept of each class")
parser.add_argument("--plot", help="a .png, .svg or .pdf file for the matrix with replay")
args = parser.parse_args()


class Classifier(nn.Module):
    """One hidden layer, over the pixels or over a bag of tokens."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.tokens = nn.EmbeddingBag(2**15, 128, mode="sum")
        nn.init.normal_(self.tokens.weight, std=0.01)
        self.pixels, self.head = nn.LazyLinear(128), nn.Linear(128, classes)

    def forward(self, batch: episodic.Samples) -> torch.Tensor:
        if "pixel_values" in batch.inputs:
            return self.head(self.pixels(batch.pixel_values.flatten(1)).relu())
        weights = batch.attention_mask.float()
        return self.head(self.tokens(batch.input_ids % 2**15, per_sample_weights=weights))


def learn(scenario: continual.Scenario, per_class: int) -> continual.AccuracyMatrix:
    torch.manual_seed(0)
    model, matrix = Classifier(len(scenario.classes)), continual.AccuracyMatrix(scenario)
    optimiser = torch.optim.Adam(model.parameters(), 3e-3, fused=True)
    memory, random = [], np.random.default_rng(0)
    for stage in scenario:
        batches = episodic.Batches(stage.train, batch_size=64, shuffle=True)
        for _ in range(args.epochs):
            for batch in batches:
                both = [batch, everything.gather(random.choice(memory, 64))] if memory else [batch]
                optimiser.zero_grad()
                sum(F.cross_entropy(model(part), part.labels) for part in both).backward()
                optimiser.step()
        for name in stage.classes:
            sample_ids = stage.train.select(label=name).sample_ids()
            memory += random.permutation(sample_ids)[:per_class].tolist()
        matrix.evaluate(model)
    return matrix


corpus = episodic.load(args.data, args.tokenizer)
if not {"train", "test"} <= set(corpus.splits):
    corpus = corpus.split("sample", train=0.8, test=0.2, merge=True)
everything = episodic.Batches(corpus, "train", batch_size=64)  # To gather what is remembered.
scenario = continual.class_incremental(corpus, stages=args.stages, seed=0)
print("Without replay:", learn(scenario, 0))
print("With replay:   ", matrix := learn(scenario, args.memory))
if args.plot:
    matrix.plot(args.plot)
