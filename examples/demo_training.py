"""A few seconds of meta-training on the demo corpus, from scratch.

Tokens have fixed random embeddings, and the learner learns only how much each should count. It
finds that greetings and filler say nothing, which carries over to classes it has never seen. The
corpus was written so that this works: it is an illustration, not a benchmark.
"""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import common
import torch
import torch.nn.functional as F

import episodic
from episodic.cli.demo import DEMO_DATA

VOCABULARY = 2000

torch.manual_seed(0)
embeddings, importance = torch.randn(VOCABULARY, 256), torch.zeros(VOCABULARY, requires_grad=True)


def embed(samples: episodic.Samples) -> torch.Tensor:
    weights = importance[samples.input_ids].sigmoid() * samples.attention_mask
    summed = F.embedding_bag(samples.input_ids, embeddings, mode="sum", per_sample_weights=weights)
    return F.normalize(summed, dim=-1)


with TemporaryDirectory() as cache:
    corpus = episodic.load(
        DEMO_DATA / "samples.jsonl", DEMO_DATA / "tokenizer", cache_dir=Path(cache)
    )
    shape = {"ways": 5, "shots": 2, "queries": 5}
    loader = episodic.Loader(episodic.Episodes(corpus, "train", **shape), batch_size=4, steps=40)
    unseen = episodic.Episodes(corpus, "test", count=200, **shape)
    optimizer = torch.optim.Adam([importance], lr=0.03)

    print("\nMeta-training a prototypical network. Accuracy on unseen classes, 5-way 2-shot:")
    for epoch in range(6):
        report = episodic.evaluate(partial(common.prototype_logits, embed), unseen)
        bar, step = "#" * int(40 * report.accuracy), epoch * len(loader)
        print(f"  step {step:3}: {100 * report.accuracy:.1f} ± {100 * report.ci95:.1f} %  {bar}")
        for batch in loader:
            optimizer.zero_grad()
            (
                sum(common.meta_loss(embed, episode) for episode in batch) / batch.global_size
            ).backward()
            optimizer.step()
