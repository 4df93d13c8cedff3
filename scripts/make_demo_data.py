"""Recompute the demo's teacher logits and retrain its tokenizer from the texts in samples.jsonl."""

import string
from pathlib import Path
from typing import Any

import orjson
import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers
from tokenizers.processors import TemplateProcessing
from torch.nn.functional import normalize
from transformers import AutoModel, AutoTokenizer, PreTrainedTokenizerFast

DATA = Path(__file__).resolve().parents[1] / "episodic" / "cli" / "demo_data"
TEACHER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LOGIT_SCALE = 20
BATCH_SIZE = 32
VOCAB_SIZE = 2000
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
# Latin-1, Latin Extended-A and -B, IPA, Latin Extended Additional, punctuation and the euro sign.
EXTRA_CHARACTERS = [(0xA1, 0x2BC), (0x1E00, 0x1EFF), (0x2010, 0x203A), (0x20AC, 0x20AC)]


@torch.inference_mode()
def embed(texts: list[str]) -> torch.Tensor:
    """Return the teacher's mean-pooled embedding of each text."""
    tokenizer = AutoTokenizer.from_pretrained(TEACHER)
    model = AutoModel.from_pretrained(TEACHER).eval()
    pooled = []
    for start in range(0, len(texts), BATCH_SIZE):
        batch = tokenizer(texts[start : start + BATCH_SIZE], padding=True, return_tensors="pt")
        mask = batch["attention_mask"].unsqueeze(-1)
        pooled.append((model(**batch).last_hidden_state * mask).sum(1) / mask.sum(1))
    return torch.cat(pooled)


def add_logits(rows: list[dict[str, Any]]) -> None:
    """Score each distilled row against the English centroid of every intent, in name order."""
    embeddings = embed([row["text"] for row in rows])
    centroids = [
        embeddings[[row["language"] == "en" and row["label"] == label for row in rows]].mean(0)
        for label in sorted({row["label"] for row in rows})
    ]
    logits = LOGIT_SCALE * normalize(embeddings) @ normalize(torch.stack(centroids)).T
    for row, values in zip(rows, logits.tolist(), strict=True):
        if row["teacher"] != "gold":
            row["teacher_encoding"] = [round(value, 2) for value in values]


def train_tokenizer(texts: list[str]) -> PreTrainedTokenizerFast:
    """Train an uncased WordPiece tokenizer that falls back to single letters."""
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=True)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.decoder = decoders.WordPiece()
    extra = "".join(chr(code) for low, high in EXTRA_CHARACTERS for code in range(low, high + 1))
    characters = tokenizer.normalizer.normalize_str(string.printable + extra)
    alphabet = sorted({char for char in characters if not char.isspace()})
    # The trainer only makes "##x" for letters that it meets inside a word, and numbers them in
    # hash order. Reserving them covers unseen words and makes the vocabulary reproducible.
    split = tokenizer.pre_tokenizer.pre_tokenize_str
    inner = [f"##{char}" for char in alphabet if len(split(f"a{char}")) == 1]
    trainer = trainers.WordPieceTrainer(
        vocab_size=VOCAB_SIZE, special_tokens=SPECIAL_TOKENS + alphabet + inner, show_progress=False
    )
    # Train a copy, or the reserved letters would stay registered as special tokens.
    trained = Tokenizer.from_str(tokenizer.to_str())
    trained.train_from_iterator(texts, trainer)
    tokenizer.model = trained.model
    tokenizer.post_processor = TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B:1 [SEP]:1",
        special_tokens=[(token, SPECIAL_TOKENS.index(token)) for token in ("[CLS]", "[SEP]")],
    )
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        model_input_names=["input_ids", "attention_mask"],
        model_max_length=512,
        **{f"{token[1:-1].lower()}_token": token for token in SPECIAL_TOKENS},
    )


def main() -> None:
    """Rewrite samples.jsonl and the tokenizer folder."""
    path = DATA / "samples.jsonl"
    rows = [orjson.loads(line) for line in path.read_bytes().splitlines()]
    add_logits(rows)
    path.write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in rows))
    train_tokenizer([row["text"] for row in rows]).save_pretrained(DATA / "tokenizer")
    # transformers 5 writes a class name that transformers 4 does not know; both know this one.
    config = DATA / "tokenizer" / "tokenizer_config.json"
    config.write_text(config.read_text().replace("TokenizersBackend", "PreTrainedTokenizerFast"))


if __name__ == "__main__":
    main()
