"""ProtoMAML that distils teachers' logits, mixed with tasks that have gold labels."""

import adapting
import common
import torch

import episodic

parser = adapting.add_options(common.parser(__doc__, head_lr=0.1))
parser.add_argument("--temperature", type=float, default=2.0, help="softens the teachers' logits")
parser.add_argument("--gold-share", type=float, default=0, help="extra weight for the gold tasks")
args = parser.parse_args()
torch.manual_seed(args.seed)
corpus = common.load_corpus(args)
encoder = common.Encoder(args.model, attn_implementation="eager").to(args.device)


def targets(samples: episodic.Samples) -> torch.Tensor:
    # Soft for a distilled task and one-hot for a gold one, so the loss need not ask which.
    return samples.targets(args.temperature)


def predict(episode: episodic.Episode) -> torch.Tensor:
    head = common.prototype_head(common.prototypes(encoder(episode.support), episode.support))
    return adapting.adapted_logits(encoder, head, episode, targets(episode.support), args)


episodes = common.training_episodes(corpus, args, gold_share=args.gold_share)
adapting.meta_train(encoder, predict, targets, episodes, args)
