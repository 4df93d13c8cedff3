"""Meta-train a prototypical network, and compare it with its own frozen encoder."""

import time
from functools import partial

import common
import torch

import episodic

args = common.parser(__doc__, batch_size=1, score_episodes=2000).parse_args()
torch.manual_seed(args.seed)
corpus = common.load_corpus(args)
encoder = common.Encoder(args.model).to(args.device)


@torch.no_grad()
def score() -> episodic.evaluation.Report:
    # Episodes share their samples, so each is embedded once and then looked up by id.
    encoder.eval()
    table = torch.zeros(len(corpus), encoder.width, device=args.device)
    batches = episodic.Batches(corpus, args.score_on, batch_size=256)
    for samples in episodic.Loader(batches, device=args.device):
        table[samples.sample_ids] = encoder(samples)
    predict = partial(common.prototype_logits, lambda samples: table[samples.sample_ids])
    return common.score(predict, corpus, args)


frozen = score()
encoder.train()
optimizer = torch.optim.AdamW(encoder.parameters(), args.lr)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, args.steps)
episodes, started = common.training_episodes(corpus, args), time.process_time()
for batch in episodic.Loader(episodes, args.batch_size, steps=args.steps, device=args.device):
    optimizer.zero_grad()
    for episode in batch:
        (common.meta_loss(encoder, episode) / batch.global_size).backward()
    optimizer.step()
    schedule.step()
print(f"Trained for {(time.process_time() - started) / 60:.1f} CPU minutes.")

trained = score()
print(f"Frozen:       {frozen}\nMeta-trained: {trained}\n{episodic.compare(trained, frozen)}")
