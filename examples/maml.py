"""MAML, first or second order: learn weights from which a few steps solve a new task."""

import adapting
import common
import torch

import episodic

args = adapting.add_options(common.parser(__doc__)).parse_args()
torch.manual_seed(args.seed)
corpus = common.load_corpus(args)
# The fused attention kernels have no second derivative.
encoder = common.Encoder(args.model, attn_implementation="eager").to(args.device)


def predict(episode: episodic.Episode) -> torch.Tensor:
    # Labels are assigned at random, so no head is a better start than zeros.
    weight = torch.zeros(len(episode.classes), encoder.width, device=args.device)
    head = weight, weight.new_zeros(len(weight))
    return adapting.adapted_logits(encoder, head, episode, episode.support.labels, args)


episodes = common.training_episodes(corpus, args)
adapting.meta_train(encoder, predict, lambda samples: samples.labels, episodes, args)
