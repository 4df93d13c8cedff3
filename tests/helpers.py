import json
import subprocess
import sys
from functools import cache
from pathlib import Path

from torch.utils._pytree import tree_leaves
from transformers import AutoTokenizer

import episodic
from episodic.cli.demo import DEMO_DATA
from episodic.readers.discovery.layout import folder_name

ROOT = Path(__file__).parent.parent
# Followed by the number of processes, which meet on a free loopback port.
TORCHRUN = (
    *("-m", "torch.distributed.run", "--nnodes=1", "--local-addr=127.0.0.1"),
    *("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--nproc-per-node"),
)
SMALL_TOKENIZER = DEMO_DATA / "tokenizer"


@cache
def tokenizer(name=SMALL_TOKENIZER):
    return AutoTokenizer.from_pretrained(name)


def rows(sizes, **fields):
    """Samples of classes c0, c1... with these sizes. Each text begins with its class."""
    tag = " ".join(map(str, fields.values()))
    return [
        {"text": f"c{label} {tag} {number}" + " so" * (number % 7), "label": f"c{label}", **fields}
        for label, size in enumerate(sizes)
        for number in range(size)
    ]


def load(data, **options):
    return episodic.load(data, tokenizer(), **options)


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content), encoding="utf-8")
    return path


def write_jsonl(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(sample) + "\n" for sample in samples), encoding="utf-8")
    return path


def write_tree(root, samples):
    for number, sample in enumerate(samples):
        content = dict(sample)
        split = [content.pop("split")] if "split" in content else []
        names = [content.pop(field, None) for field in ("teacher", "language", "label")]
        content["target_sentence"] = content.pop("text")
        write_json(root.joinpath(*split, *map(folder_name, names), f"{number}.json"), content)
    return root


def content(corpus, episode):
    """All that an episode says, without the ids and tokens that depend on files and tokenizer."""
    sides = (episode.support, episode.query)
    texts = [list(zip(corpus.texts(s.sample_ids), s.labels.tolist(), strict=True)) for s in sides]
    return episode.task, episode.classes, *texts


def stream(corpus, split=None, *, count=20, **options):
    episodes = episodic.Episodes(corpus, split, count=count, **options)
    return [content(corpus, episode) for episode in episodes]


def run(*arguments, status=0, **options):
    """Run Python with `arguments` and return what it printed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert done.returncode == status, (done.stdout + done.stderr)[-2000:]
    return done.stdout + (done.stderr if status else "")


def whole(corpus, split=None):
    """All the samples of a split as one batch."""
    return episodic.Batches(corpus, split, batch_size=len(corpus))[0]


def listed(*batches):
    """The values of batches, without the size of the step that each came in."""
    return [[tensor.tolist() for tensor in tree_leaves(batch)] for batch in batches]
