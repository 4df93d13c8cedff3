"""`episodic demo`: from sample files to episodes, on a corpus that ships with the package."""

import gc
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from click import option

import episodic
from episodic.cli.options import PATH, seed_option, tokenizer_option
from episodic.errors import EpisodicError, counted, printable

DEMO_DATA = Path(__file__).parent / "demo_data"


def write_demo_tree(folder: Path) -> None:
    """Write the demo corpus in the native layout, one file per sample."""
    import orjson

    from episodic.corpus.exporting import write_records

    samples = list(map(orjson.loads, (DEMO_DATA / "samples.jsonl").read_bytes().splitlines()))
    intents = sorted({sample["label"] for sample in samples})
    for sample in samples:
        if logits := sample.get("teacher_encoding"):
            sample["teacher_encoding"] = dict(zip(intents, logits, strict=True))
    write_records(
        ({"text_pair": None, "augmented": None, **s} for s in samples), folder, len(samples)
    )


@option("--data", type=PATH, help="Your own file or folder of samples.")
@tokenizer_option
@option("--out", type=PATH, help="Keep the demo's tree and tokenizer here.")
@seed_option
def demo(data: Path | None, tokenizer: str | None, out: Path | None, seed: int) -> None:
    """Index a small corpus, show an episode, replay it and time the sampler."""
    import shutil

    from episodic._util.atomic import is_vacant, replacing

    if data and out:
        raise EpisodicError("--out keeps the demo's own corpus. Leave it out with --data.")
    if out and not is_vacant(out.resolve()):
        raise EpisodicError(f"{str(out)!r} is not empty. Give --out a new folder.")
    with TemporaryDirectory(prefix="episodic-demo-") as scratch:
        cache = None
        if data is None:
            folder, cache = out or Path(scratch, "demo"), Path(scratch, "cache")
            with replacing(folder.resolve()) as draft:
                write_demo_tree(draft / "data")
                shutil.copytree(DEMO_DATA / "tokenizer", draft / "tokenizer")
            data = folder / "data"
            print(f"Wrote the demo corpus, one JSON file per sample, to {printable(str(data))}")
        _tour(data, tokenizer or DEMO_DATA / "tokenizer", cache, seed)
        gc.collect()  # Windows cannot delete the cache while any of it is mapped.


def _tour(data: Path, tokenizer: str | Path, cache: Path | None, seed: int) -> None:
    from episodic.cli.tables import print_corpus, print_episode
    from episodic.corpus.defaults import usual_split, usual_ways
    from episodic.encoders.text import open_tokenizer

    opened = open_tokenizer(tokenizer)
    start = time.perf_counter()
    corpus = episodic.load(data, opened, cache_dir=cache, progress=True)
    print(f"Ready in {time.perf_counter() - start:.2f} s.\n")
    print_corpus(corpus)

    split = usual_split(corpus) or corpus.splits[0]
    ways = usual_ways(corpus, split)

    def fresh_episodes() -> "episodic.Episodes":
        return episodic.Episodes(
            corpus, split, ways=ways, shots=1, queries=1, seed=seed, small="skip"
        )

    episodes = fresh_episodes()
    if episodes.skipped:
        print(f"Left out as too small: {len(episodes.skipped):,} classes or tasks.")
    episode = episodes[123_456]
    print_episode(episode)
    if fresh_episodes()[episode.index] != episode:
        raise EpisodicError("The episode did not replay. Please report this as a bug.")
    print(f"Replayed episode {episode.index} from seed {seed}: every tensor is the same.")

    start = time.perf_counter()
    served = sum(len(batch) for batch in episodic.Loader(episodes, batch_size=8, steps=10_000))
    rate = served / (time.perf_counter() - start)
    print(
        f"Served {counted(served, 'episode')} ({ways}-way 1-shot 1-query, in batches of 8) "
        f"at {rate:,.0f} a second on one thread."
    )
