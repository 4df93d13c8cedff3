"""Under Lightning, a resumed run sees what an uninterrupted one does."""

import json
import os

import lightning.pytorch as pl
import pytest
import torch
from lightning.pytorch.utilities import CombinedLoader

from episodic import Batches, Episodes, EpisodicError, Loader
from tests.helpers import ROOT, TORCHRUN, run
from tests.lightning_runs import (
    CASES,
    HARD_CASES,
    LIMIT,
    QUIET,
    RELOAD,
    SHAPE,
    Case,
    fit,
    learner,
    make_loader,
    saver,
    small_corpus,
)

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def corpus():
    return small_corpus()


def episodes_in(seen):
    return [index for _, batch in seen for index in batch]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_run_resumes_from_any_checkpoint(corpus, tmp_path, case):
    assert case.check(corpus, tmp_path) == []


def test_two_ranks_resume_from_any_checkpoint(tmp_path):
    run(*TORCHRUN, 2, "-m", "tests.lightning_runs", tmp_path, cwd=ROOT)
    for rank in (0, 1):
        results = json.loads((tmp_path / f"rank-{rank}.json").read_text())
        assert results == {str(case): [] for case in HARD_CASES}


@pytest.mark.parametrize("mode", ["max_size_cycle", "max_size", "min_size"])
def test_several_loaders_resume_together(corpus, tmp_path, mode):
    def loaders():
        short = Loader(Episodes(corpus, **SHAPE), 2, steps=2)  # The same source as the first.
        listed = [make_loader(corpus, "shuffled"), short]
        nested = {"episodes": make_loader(corpus, "endless"), "others": listed}
        return nested if mode == "max_size_cycle" else CombinedLoader(nested, mode)

    saving = saver(pl, tmp_path)
    whole = fit(pl, learner(pl), loaders(), callbacks=[saving], max_epochs=2)
    for path, _, steps in saving.saved:
        resumed = fit(pl, learner(pl), loaders(), resume=path, max_epochs=2)
        assert resumed == whole[steps:], path.name


def test_a_reload_may_bring_another_source(corpus, tmp_path):
    def module():
        def by_epoch(self):
            return make_loader(corpus, "endless", seed=self.current_epoch % 2)

        return learner(pl, train_dataloader=by_epoch)

    saving = saver(pl, tmp_path)
    whole = fit(pl, module(), callbacks=[saving], **RELOAD)
    assert episodes_in(whole) == [*range(6), *range(6), *range(6, 12)]
    for path, _, steps in saving.saved:
        assert fit(pl, module(), resume=path, **RELOAD) == whole[steps:], path.name


@pytest.mark.parametrize("options", [{}, LIMIT])
def test_checkpoints_written_without_the_callback_resume(corpus, tmp_path, options):
    """Version 0.1.0 had none: a loader's state was only in Lightning's own list."""
    case, saving = Case("endless", scheduler=True, trainer=options), saver(pl, tmp_path)
    whole = case.run(corpus, callbacks=[saving])
    for path, _, steps in saving.saved:
        checkpoint = torch.load(path)
        checkpoint.pop("episodic_loaders", None)
        (state,) = checkpoint["loops"]["fit_loop"]["state_dict"]["combined_loader"]
        for key in state.keys() - {"format", "source", "epoch", "consumed", "end"}:
            del state[key]
        state["format"] = 1
        torch.save(checkpoint, path)
        assert case.run(corpus, resume=path) == whole[steps:], path.name


def test_a_step_that_failed_is_taken_again(corpus, tmp_path):
    class Failure(pl.Callback):
        def on_before_backward(self, trainer, *_):
            if trainer.global_step == 4:
                raise MemoryError

    saving = pl.callbacks.OnExceptionCheckpoint(tmp_path)
    with pytest.raises(MemoryError):
        Case("endless").run(corpus, callbacks=[Failure(), saving])
    assert episodes_in(Case("endless").run(corpus, resume=saving.ckpt_path)) == [*range(8, 18)]


def test_a_finished_run_can_be_saved_again_and_extended(corpus, tmp_path):
    path = tmp_path / "last.ckpt"
    for max_steps, expected in ((4, range(8)), (4, []), (6, range(8, 12)), (8, range(12, 16))):
        trainer, module = pl.Trainer(max_steps=max_steps, **QUIET), learner(pl)
        trainer.fit(
            module, make_loader(corpus, "endless"), ckpt_path=path if path.exists() else None
        )
        trainer.save_checkpoint(path)
        assert episodes_in(module.seen) == list(expected)


def test_a_checkpoint_of_another_source_is_refused(corpus, tmp_path):
    saving = saver(pl, tmp_path)
    fit(pl, learner(pl), make_loader(corpus, "endless"), callbacks=[saving], max_epochs=1)
    for path, _, _ in saving.saved:
        with pytest.raises(EpisodicError, match="another corpus or other settings"):
            fit(pl, learner(pl), make_loader(corpus, "endless", seed=1), resume=path)
    module = type(learner(pl)).load_from_checkpoint(path)
    assert episodes_in(fit(pl, module, make_loader(corpus, "endless", seed=1))) == [*range(18)]


def test_a_pass_that_never_ends_is_refused(corpus):
    with pytest.raises(EpisodicError, match="pass steps="):
        fit(pl, learner(pl), make_loader(corpus, "unsized"), max_steps=2)
    loaders = make_loader(corpus, "finite"), make_loader(corpus, "unsized")
    with pytest.raises(EpisodicError, match="limit_val_batches="):
        fit(pl, learner(pl), *loaders)
    seen = fit(pl, learner(pl), *loaders, limit_val_batches=1, max_epochs=1)
    assert [stage for stage, _ in seen] == ["train", "train", "train", "val"]


def test_another_stateful_loader_keeps_its_state_beside_ours(corpus, tmp_path):
    class Counter:
        count = 0

        def __len__(self):
            return 3

        def __iter__(self):
            while True:
                self.count += 1
                yield torch.tensor(self.count)

        def state_dict(self):
            return {"count": self.count}

        def load_state_dict(self, state):
            self.count = state["count"]

    def loaders():
        return [Counter(), Loader(Batches(corpus, batch_size=6, shuffle=True))]

    saving = saver(pl, tmp_path)
    whole = fit(pl, learner(pl), loaders(), callbacks=[saving])
    assert fit(pl, learner(pl), loaders(), resume=saving.saved[1][0]) == whole[2:]


def test_a_trainer_without_a_loader_is_left_alone_and_a_clone_must_add_the_callback(tmp_path):
    script = """
import sys
import lightning.pytorch as pl, torch
from lightning.pytorch.trainer.connectors import callback_connector

class Learner(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
    def training_step(self, batch):
        return self.weight.sum()
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters())

def fit(data, *callbacks):
    trainer = pl.Trainer(max_epochs=2, callbacks=list(callbacks), **QUIET)
    trainer.fit(Learner(), data)
    trainer.save_checkpoint("last.ckpt")
    return [key for key in torch.load("last.ckpt") if "episodic" in key]

print(fit(torch.utils.data.DataLoader([1, 2])), "episodic.loader" in sys.modules)

# From here on, as if the package were not installed.
callback_connector._load_external_callbacks = lambda group: []
del sys.modules["episodic.integrations.lightning"]
import episodic
corpus = episodic.load([{"text": "a", "label": "b"}])
loader = episodic.Loader(episodic.Batches(corpus, batch_size=1))
try:
    fit(loader)
except episodic.EpisodicError as error:
    print("episodic.integrations.lightning.LoaderCallback()" in str(error))
from episodic.integrations.lightning import LoaderCallback
print(fit(loader, LoaderCallback()))
"""
    paths = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    environment = {**os.environ, "PYTHONPATH": paths}
    printed = run("-c", f"QUIET = {QUIET}\n{script}", cwd=tmp_path, env=environment)
    assert printed.splitlines() == ["[] False", "True", "['episodic_loaders']"]


def growing(corpus):
    """Passes of 2, 5, 1 and 4 batches."""

    def first_few(sample_ids, epoch):
        return sample_ids < (2, 5, 1, 4, 1)[epoch]

    return Loader(Batches(corpus, batch_size=1, only=first_few))


def test_a_pass_longer_than_the_first_is_served_whole_and_resumes(corpus, tmp_path):
    def loaders():
        return growing(corpus), make_loader(corpus, "finite")

    saving = saver(pl, tmp_path)
    whole = fit(pl, learner(pl), *loaders(), callbacks=[saving], max_epochs=4)
    stages = "".join(stage[0] for stage, _ in whole)
    assert stages == "".join("t" * steps + "vvv" for steps in (2, 5, 1, 4))
    trained = [step for step in whole if step[0] == "train"]
    for path, _, steps in saving.saved:
        resumed = fit(pl, learner(pl), *loaders(), resume=path, max_epochs=4)
        assert [step for step in resumed if step[0] == "train"] == [
            step for step in whole[steps:] if step in trained
        ], path.name


def test_a_longer_pass_of_a_loader_that_is_made_anew_is_refused(corpus):
    with pytest.raises(EpisodicError, match="Make the Loader once"):
        fit(pl, learner(pl, train_dataloader=lambda self: growing(corpus)), max_epochs=2)
    loader = growing(corpus)
    assert len(fit(pl, learner(pl, train_dataloader=lambda self: loader), max_epochs=2)) == 2 + 5
