"""Run Lightning, save a checkpoint wherever it can, and resume from each.

As a script under torchrun, it does so on every rank and writes down the cases that went wrong.
"""

import json
import logging
import os
import sys
import warnings
from dataclasses import dataclass, field
from importlib import import_module
from itertools import islice
from pathlib import Path

import torch

import episodic
from episodic import Batches, Episodes, Loader

SHAPE = {"ways": 2, "shots": 1, "queries": 1}
EPOCHS = 3
QUIET = {
    "accelerator": "cpu",
    "logger": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
    "enable_checkpointing": False,
}


def small_corpus():
    return episodic.load([{"text": f"text {n}", "label": f"c{n % 3}"} for n in range(18)])


def fewer_later(sample_ids, epoch):
    return sample_ids < (12 if epoch == 1 else 18)


def make_loader(corpus, kind, seed=0):
    """Each kind has 3 steps in its first pass, on one rank or two, if it has a length."""
    per_rank = 2 // int(os.environ.get("WORLD_SIZE", 1))
    if kind == "shuffled":
        return Loader(Batches(corpus, batch_size=3 * per_rank, shuffle=True, seed=seed))
    if kind == "shrinking":
        return Loader(Batches(corpus, batch_size=3 * per_rank, shuffle=True, only=fewer_later))
    episodes = Episodes(corpus, count=6 if kind == "finite" else None, seed=seed, **SHAPE)
    return Loader(episodes, per_rank, steps=3 if kind == "endless" else None)


def contents(batch):
    if isinstance(batch, dict):
        return {name: contents(part) for name, part in batch.items()}
    if isinstance(batch, list):
        return [contents(part) for part in batch]
    if isinstance(batch, episodic.EpisodeBatch):
        return [episode.index for episode in batch]
    return batch if batch is None else getattr(batch, "sample_ids", batch).tolist()


def learner(pl, *, scheduler=False, train_dataloader=None, val_dataloader=None):
    """Return a module whose `seen` lists what each step got."""

    class Learner(pl.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight, self.seen = torch.nn.Parameter(torch.ones(1)), []

        def training_step(self, batch):
            self.seen.append(("train", contents(batch)))
            return self.weight.sum()

        def validation_step(self, batch):
            if not self.trainer.sanity_checking:
                self.seen.append(("val", contents(batch)))

        def configure_optimizers(self):
            optimizer = torch.optim.SGD(self.parameters())
            if not scheduler:
                return optimizer
            steps = self.trainer.estimated_stepping_batches
            return [optimizer], [torch.optim.lr_scheduler.LinearLR(optimizer, total_iters=steps)]

    if train_dataloader:
        Learner.train_dataloader = train_dataloader
    if val_dataloader:
        Learner.val_dataloader = val_dataloader
    return Learner()


def saver(pl, folder):
    """Return a callback whose `saved` has each checkpoint, its hook and the steps before it."""

    class Saver(pl.callbacks.Checkpoint):
        def __init__(self):
            self.saved = []

        def save(self, trainer, module, hook):
            path = Path(folder, f"{len(self.saved)}.ckpt")
            trainer.save_checkpoint(path, weights_only=False)
            self.saved.append((path, hook, len(module.seen)))

        def on_train_batch_end(self, trainer, module, *_):
            self.save(trainer, module, "batch")

        def on_validation_end(self, trainer, module):
            if not trainer.sanity_checking:
                self.save(trainer, module, "validation")

        def on_train_epoch_end(self, trainer, module):
            self.save(trainer, module, "epoch")

    return Saver()


def fit(pl, module, *loaders, resume=None, callbacks=(), datamodule=None, **options):
    if ranks := int(os.environ.get("WORLD_SIZE", 0)):
        options.update(devices=ranks, strategy="ddp")
    options = {**QUIET, "max_epochs": EPOCHS, **options}
    options["enable_checkpointing"] = any(isinstance(c, pl.callbacks.Checkpoint) for c in callbacks)
    trainer = pl.Trainer(callbacks=list(callbacks), **options)
    trainer.fit(module, *loaders, datamodule=datamodule, ckpt_path=resume)
    return module.seen


@dataclass
class Case:
    kind: str
    scheduler: bool = False
    validation: str | None = None
    given_by: str = "argument"
    trainer: dict = field(default_factory=dict)
    package: str = "lightning.pytorch"

    def __str__(self):
        parts = [self.kind, self.given_by, self.scheduler and "scheduler", *self.trainer]
        parts += [self.validation and f"{self.validation}_validation", self.package]
        return "-".join(filter(None, parts))

    def run(self, corpus, **options):
        pl = import_module(self.package)
        hooks = {"train_dataloader": lambda _: make_loader(corpus, self.kind)}
        if self.validation:
            hooks["val_dataloader"] = lambda _: make_loader(corpus, self.validation, seed=1)
        module = learner(pl, scheduler=self.scheduler, **hooks if self.given_by == "module" else {})
        loaders = [hook(None) for hook in hooks.values()] if self.given_by == "argument" else []
        if self.given_by == "datamodule":
            options["datamodule"] = type("Data", (pl.LightningDataModule,), hooks)()
        if not self.validation:
            options["limit_val_batches"] = 0
        return fit(pl, module, *loaders, **self.trainer, **options)

    def check(self, corpus, folder):
        """The whole run is what a plain loop serves, and each resumed run is the rest of it."""
        saving = saver(import_module(self.package), folder)
        whole = self.run(corpus, callbacks=[saving])
        loader, limit = make_loader(corpus, self.kind), self.trainer.get("limit_train_batches")
        plain = [contents(batch) for _ in range(EPOCHS) for batch in islice(loader, limit)]
        plain = plain[: self.trainer.get("max_steps")]
        wrong = [] if [ids for stage, ids in whole if stage == "train"] == plain else ["whole run"]
        for path, hook, steps in saving.saved:
            rest = whole[steps:]
            while hook == "batch" and rest and rest[0][0] == "val":
                rest = rest[1:]  # Lightning itself leaves out a validation that was due.
            if (resumed := self.run(corpus, resume=path)) != rest:
                wrong.append(f"{hook} checkpoint after {steps} steps: {resumed} for {rest}")
        return wrong


LIMIT = {"limit_train_batches": 2}
RELOAD = {"reload_dataloaders_every_n_epochs": 1}
ACCUMULATE = {"accumulate_grad_batches": 2}
BY_STEPS = {"max_steps": 8, "max_epochs": None}
# Few enough to run on two ranks as well.
HARD_CASES = [
    Case("endless", True, "endless", "datamodule", LIMIT | RELOAD),
    Case("finite", True, trainer=LIMIT | ACCUMULATE, package="pytorch_lightning"),
    Case("shuffled", False, "finite", "module", RELOAD | ACCUMULATE),
    Case("unsized", True, trainer=LIMIT),
]
CASES = [
    *HARD_CASES,
    *(Case(kind) for kind in ("endless", "finite", "shuffled", "shrinking")),
    Case("shrinking", trainer=RELOAD),
    Case("endless", True),
    Case("endless", trainer=LIMIT),
    Case("endless", given_by="module", trainer=RELOAD, package="pytorch_lightning"),
    Case("endless", True, "endless", trainer={"val_check_interval": 2}),
    Case("endless", False, "endless", trainer={"check_val_every_n_epoch": 2}),
    Case("shuffled", True, "finite", trainer=LIMIT),
    Case("shuffled", trainer=BY_STEPS),
    Case("shuffled", True, "endless", "module", BY_STEPS | RELOAD),
]

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)
    out, corpus = Path(sys.argv[1]), small_corpus()
    results = {str(case): case.check(corpus, out / str(case)) for case in HARD_CASES}
    (out / f"rank-{os.environ['RANK']}.json").write_text(json.dumps(results))
    torch.distributed.destroy_process_group()
