"""What the examples share: their options, a sentence encoder, prototypes and scoring."""

import argparse
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import AutoModel

import episodic
from episodic.evaluation import Report
from episodic.store.format import is_store


def parser(description: str, scores: bool = True, **defaults: object) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = options.add_argument
    add("data", help="a corpus or a saved store, with train, val and test splits")
    add("--class-splits", type=Path, help="or a folder of labels.{train,valid,test}.txt for it")
    add("--model", default="sentence-transformers/all-MiniLM-L6-v2", help="name or folder")
    add("--ways", type=int, default=5, help="classes per training episode")
    add("--shots", type=int, default=1, help="support samples per class")
    add("--queries", type=int, default=5, help="query samples per class")
    add("--batch-size", type=int, default=2, help="episodes per step, on each rank")
    add("--lr", type=float, default=2e-5, help="learning rate")
    if scores:
        add("--steps", type=int, default=100, help="training steps")
        add("--score-on", default="val", help="the split to score")
        add("--score-episodes", type=int, default=100, help="how many episodes to score")
    add("--seed", type=int, default=0, help="for episodes, weights and dropout")
    add("--device", default="cuda" if torch.cuda.is_available() else "cpu", help="cpu or cuda")
    options.set_defaults(**defaults)
    return options


def load_corpus(args: argparse.Namespace) -> episodic.Corpus:
    data = Path(args.data)
    corpus = episodic.open_store(data) if is_store(data) else episodic.load(data, args.model)
    if args.class_splits is None:
        return corpus
    train, val, test = (args.class_splits / f"labels.{s}.txt" for s in ("train", "valid", "test"))
    return corpus.split(by="class", train=train, val=val, test=test)


def training_episodes(corpus: episodic.Corpus, args: argparse.Namespace, **options: object):
    shape = {"ways": args.ways, "shots": args.shots, "queries": args.queries}
    return episodic.Episodes(corpus, "train", seed=args.seed, **shape, **options)


def score(predict: Callable, corpus: episodic.Corpus, args: argparse.Namespace) -> Report:
    shape = {"ways": min(args.ways, 5), "shots": args.shots, "queries": 5}
    episodes = episodic.Episodes(corpus, args.score_on, count=args.score_episodes, **shape)
    with torch.no_grad():
        return episodic.evaluate(predict, episodes, device=args.device)


class Encoder(nn.Module):
    """A transformer with masked mean pooling, giving embeddings of unit length."""

    def __init__(self, name: str, **options: object) -> None:
        super().__init__()
        self.transformer = AutoModel.from_pretrained(name, **options)
        self.width = self.transformer.config.hidden_size

    def forward(self, samples: episodic.Samples) -> Tensor:
        return episodic.apply_by_length(self.pooled, samples)

    def pooled(self, **inputs: Tensor) -> Tensor:
        states = self.transformer(**inputs).last_hidden_state
        return F.normalize((states * inputs["attention_mask"].unsqueeze(-1)).sum(1), dim=-1)


def prototypes(embeddings: Tensor, support: episodic.Samples) -> Tensor:
    members = F.one_hot(support.labels, support.ways).T.to(embeddings.dtype)
    return members @ embeddings / members.sum(1, keepdim=True)


def prototype_head(centres: Tensor, scale: float = 5.0) -> tuple[Tensor, Tensor]:
    """The weight and bias whose logits are minus the squared distances, up to a constant."""
    return 2 * scale * centres, -scale * centres.square().sum(1)


def prototype_logits(embed: Callable[[episodic.Samples], Tensor], episode: episodic.Episode):
    centres = prototypes(embed(episode.support), episode.support)
    return F.linear(embed(episode.query), *prototype_head(centres))


def meta_loss(
    embed: Callable[[episodic.Samples], Tensor], episode: episodic.Episode, temperature: float = 0
) -> Tensor:
    """With a temperature, the targets are the teacher's probabilities rather than the labels."""
    targets = episode.query.targets(temperature) if temperature else episode.query.labels
    return F.cross_entropy(prototype_logits(embed, episode), targets)
