"""Score a causal language model on in-context episodes: the likeliest label wins."""

import argparse

import torch
from transformers import AutoModelForCausalLM

import episodic

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="a corpus with a test split")
parser.add_argument("--model", default="distilbert/distilgpt2")
parser.add_argument("--language", help="score only this one")
for name, default in (("ways", 5), ("shots", 1), ("queries", 2), ("episodes", 20)):
    parser.add_argument(f"--{name}", type=int, default=default)
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()

corpus = episodic.load(args.data, tokenizer=args.model)
corpus = corpus.select(language=args.language) if args.language else corpus
model = AutoModelForCausalLM.from_pretrained(args.model).to(args.device)
prompts = episodic.InContext(args.model)


@torch.no_grad()
def predict(episode: episodic.Episode) -> torch.Tensor:
    candidates, scores = prompts.candidates(episode), []
    rows = zip(candidates.input_ids, candidates.attention_mask, candidates.loss_mask, strict=True)
    for ids, mask, is_label in rows:  # One query, with a sequence for each label.
        states = model.base_model(input_ids=ids, attention_mask=mask).last_hidden_state
        # The vocabulary is large, so it is scored only where a label's token comes next.
        logits = model.get_output_embeddings()(states[:, :-1][is_label[:, 1:]])
        losses = torch.nn.functional.cross_entropy(logits, ids[is_label], reduction="none")
        per_token = losses.new_zeros(ids.shape).masked_scatter(is_label, losses)
        scores.append(-per_token.sum(1) / is_label.sum(1))
    return torch.stack(scores)


shape = {"ways": args.ways, "shots": args.shots, "queries": args.queries}
episodes = episodic.Episodes(corpus, "test", count=args.episodes, **shape)
print(episodic.evaluate(predict, episodes, device=args.device))
