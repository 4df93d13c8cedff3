"""Pre-train a small transformer to fill in masked frames of speech, as Mockingjay does."""

import argparse

import torch
from torch import nn

import episodic
from episodic import audio

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="a folder of speech with speakers, such as LibriSpeech")
parser.add_argument("--epochs", type=int, default=40)
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()

MELS, STACK, WIDTH = 40, 3, 128
corpus = episodic.load(args.data, encoder=audio.LogMel(features=MELS))
corpus = audio.normalize(corpus.split("group", train=0.75, val=0.25, merge=True))
masking = audio.MaskedFrames(stack=STACK, positions=WIDTH)
train, val = (
    episodic.Loader(
        episodic.Batches(corpus, split, max_tokens=5000, shuffle=split == "train"),
        transform=masking,
        device=args.device,
    )
    for split in ("train", "val")
)

torch.manual_seed(0)
# A convolution in front lets so small a model use the neighbours of a masked step at once.
into, out = nn.Conv1d(MELS * STACK, WIDTH, 5, padding=2), nn.Linear(WIDTH, MELS * STACK)
layer = nn.TransformerEncoderLayer(WIDTH, 4, 2 * WIDTH, 0.0, batch_first=True, norm_first=True)
optimiser = torch.optim.Adam(nn.ModuleList([into, layer, out]).to(args.device).parameters(), 1e-3)


def errors(batch: episodic.Samples) -> torch.Tensor:
    states = into(batch.input_features.transpose(1, 2)).transpose(1, 2) + batch.positions
    states = layer(states, src_key_padding_mask=batch.attention_mask == 0)
    return (out(states) - batch.labels)[batch.loss_mask].abs()


zeros = torch.cat([batch.labels[batch.loss_mask] for batch in val]).abs().mean()
print(f"Mean error on the masked frames of unseen speakers, guessing the mean: {zeros:.3f}")
for epoch in range(1, args.epochs + 1):
    for batch in train:
        optimiser.zero_grad()
        errors(batch).mean().backward()
        optimiser.step()
    if epoch % 10 == 0 or epoch == args.epochs:
        with torch.no_grad():
            print(f"After epoch {epoch}: {torch.cat([*map(errors, val)]).mean():.3f}")
