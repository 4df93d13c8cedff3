"""Feed LibriSpeech batches to a real wav2vec2 model, and score it against their labels."""

import argparse

import torch
from transformers import AutoModelForCTC, AutoTokenizer

import episodic
from episodic import audio

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="one subset of LibriSpeech, or a folder or zip with only one")
parser.add_argument("--model", default="facebook/wav2vec2-base-960h")
parser.add_argument("--subset", type=int, help="score only so many clips")
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()


def edits(heard: list[str], said: list[str]) -> int:
    """Count the words to insert, delete or replace."""
    costs = list(range(len(said) + 1))
    for word in heard:
        before, costs = costs, [costs[0] + 1]
        for place, other in enumerate(said):
            costs.append(min(costs[-1] + 1, before[place + 1] + 1, before[place] + (word != other)))
    return costs[-1]


tokenizer = AutoTokenizer.from_pretrained(args.model)
model = AutoModelForCTC.from_pretrained(args.model).to(args.device)
corpus = episodic.load(args.data, encoder=audio.Pretrained(args.model, targets=tokenizer))
batches = episodic.Batches(corpus, max_tokens=40 * 16_000, subset=args.subset)

wrong = words = 0
for batch in episodic.Loader(batches, device=args.device):
    with torch.no_grad():
        guesses = model(**batch.inputs).logits.argmax(-1)
    steps = guesses.shape[1] * batch.lengths // batch.lengths.max()
    for guess, length, labels in zip(guesses, steps, batch.labels, strict=True):
        said = tokenizer.decode(labels[labels != -100], group_tokens=False).split()
        wrong += edits(tokenizer.decode(guess[:length]).split(), said)
        words += len(said)
print(f"Word error rate: {100 * wrong / words:.2f} % of {words} words")
