"""The hooks of the Lightning callback, the same under both of Lightning's package names.

Lightning saves a loader's state, but gives it back only in the middle of an epoch, and only if
nothing has asked for the loader earlier. It forgets validation loaders and reloaded ones. So these
hooks put every loader in its place before each pass. They can do so after Lightning has called
`iter()`, since a loader does not move until its first batch is asked for.
"""

import math
from itertools import islice
from typing import Any

from torch.utils._pytree import tree_leaves

from episodic.errors import EpisodicError
from episodic.integrations.epoch_length import EpochLength
from episodic.integrations.positions import (
    Positions,
    State,
    is_endless,
    is_loader_state,
    loaders_in,
)

CHECKPOINT_KEY = "episodic_loaders"
PAST_ANY_EPOCH = 2**53


class TrainerHooks:
    """Keeps each `Loader` of a run in its place. Without one, it does nothing."""

    def __init__(self) -> None:
        self._start_run()

    def _start_run(self) -> None:
        self._training, self._validation = Positions(), Positions()
        self._before_batch: list[State] = []
        # Lightning's count of the batches of the epoch, in the checkpoint being resumed.
        self._saved_batches: dict[str, int] | None = None
        self._is_epoch_placed = False
        self._was_last_batch = False
        self._epoch_length = EpochLength()
        self._skipped_validations = 0

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if stage == "fit":
            self._start_run()

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        training, validation = self._training.states(), self._validation.states()
        if not training and not validation:
            return
        batches = _batch_progress(checkpoint)["current"]
        if batches["processed"] < batches["ready"] and self._before_batch:
            training = self._before_batch  # A step was interrupted, and will be taken again.
        skips_validation = _is_at_batch_end(batches) and _is_validation_due(trainer, checkpoint)
        checkpoint[CHECKPOINT_KEY] = {
            "training": training,
            "validation": validation,
            "skipped_validations": self._skipped_validations + skips_validation,
        }

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        if trainer.state.fn != "fit":
            return
        fit_loop = checkpoint.get("loops", {}).get("fit_loop", {}).get("state_dict", {})
        loader_states = fit_loop.get("combined_loader", [])
        ours = list(filter(is_loader_state, loader_states))
        if ours and CHECKPOINT_KEY not in checkpoint:  # It was written without this callback.
            checkpoint[CHECKPOINT_KEY] = {"training": ours}
        if CHECKPOINT_KEY not in checkpoint:
            return
        if len(ours) == len(loader_states):
            # Otherwise Lightning would give every epoch the length of the resumed one.
            fit_loop.pop("combined_loader", None)
        saved = checkpoint[CHECKPOINT_KEY]
        self._training = Positions(saved["training"])
        self._validation = Positions(saved.get("validation", ()))
        self._skipped_validations = saved.get("skipped_validations", 0)
        progress = _batch_progress(checkpoint)
        self._saved_batches = batches = progress["current"]
        self._was_last_batch = progress["is_last_batch"]
        if progress["is_last_batch"] and _is_at_batch_end(batches):
            # Lightning moves on to the next epoch, but resets this count only if it has reached
            # the length that it measures now. After a shorter pass, that epoch would be lost.
            count = PAST_ANY_EPOCH
            batches.update(ready=count, started=count, processed=count, completed=count - 1)

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        batches = self._saved_batches
        if batches is None:
            return
        reloads = trainer.reload_dataloaders_every_n_epochs > 0
        if reloads:
            # No hook may come between a reload that is due and the first batch, so do it now.
            trainer.fit_loop.setup_data()
        loaders = loaders_in(trainer.train_dataloader)
        self._epoch_length.note(trainer)
        saved = Positions(self._training.states())
        self._training.hand_to(loaders, end_pass=False)
        if loaders and not self._was_last_batch:
            self._epoch_length.update(trainer)
        has_all_batches = (
            self._was_last_batch or batches["processed"] >= trainer.num_training_batches
        )
        starts_epoch = (
            not trainer.fit_loop.restarting
            or batches["processed"] == 0
            or (has_all_batches and _is_at_batch_end(batches))
        )
        is_epoch_over = starts_epoch or has_all_batches
        if not (reloads and is_epoch_over):  # A reload may well bring other sources.
            saved.check(loaders)
        self._place_training(trainer, end_pass=is_epoch_over, same_pass=not starts_epoch)

    def on_train_epoch_start(self, trainer: Any, pl_module: Any) -> None:
        if not self._is_epoch_placed:
            self._place_training(trainer, end_pass=True, same_pass=False)

    def on_train_batch_end(self, trainer: Any, pl_module: Any, *args: Any, **kwargs: Any) -> None:
        self._before_batch = self._training.states()

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        self._is_epoch_placed = False

    def on_validation_start(self, trainer: Any, pl_module: Any) -> None:
        loaders = loaders_in(trainer.val_dataloaders)
        if not loaders:
            return
        if any(map(is_endless, loaders)):
            _require_length("val", trainer.num_val_batches)
        repeats_sanity_check = trainer.sanity_checking and self._saved_batches is not None
        if trainer.state.fn != "fit" or repeats_sanity_check:
            return
        self._validation.hand_to(loaders, end_pass=True)
        for _ in range(self._skipped_validations):
            _pass_over_validation(trainer)
        self._skipped_validations = 0

    def on_test_start(self, trainer: Any, pl_module: Any) -> None:
        if any(map(is_endless, loaders_in(trainer.test_dataloaders))):
            _require_length("test", trainer.num_test_batches)

    def on_predict_start(self, trainer: Any, pl_module: Any) -> None:
        if any(map(is_endless, loaders_in(trainer.predict_dataloaders))):
            _require_length("predict", trainer.num_predict_batches)

    def _place_training(self, trainer: Any, *, end_pass: bool, same_pass: bool) -> None:
        loaders = loaders_in(trainer.train_dataloader)
        if loaders:
            _require_length("train", trainer.num_training_batches)
        self._epoch_length.note(trainer)
        self._training.hand_to(loaders, end_pass=end_pass, same_pass=same_pass)
        if not same_pass:
            self._epoch_length.update(trainer)
        self._before_batch, self._is_epoch_placed = self._training.states(), True


def _require_length(stage: str, batches: float | list[float]) -> None:
    """Refuse an epoch without a length, in which Lightning reads ahead of hooks and checkpoints."""
    if math.inf in tree_leaves(batches):
        raise EpisodicError(
            "Under Lightning an epoch with a Loader needs a length: pass steps= to an endless "
            f"Loader, or a number of batches as limit_{stage}_batches= to the Trainer."
        )


def _batch_progress(checkpoint: dict[str, Any]) -> dict[str, Any]:
    return checkpoint["loops"]["fit_loop"]["epoch_loop.batch_progress"]


def _is_at_batch_end(batches: dict[str, int]) -> bool:
    """Return whether a checkpoint is from `on_train_batch_end`, as `every_n_train_steps` makes."""
    return batches["completed"] < batches["processed"]


def _is_validation_due(trainer: Any, checkpoint: dict[str, Any]) -> bool:
    """Return whether validation follows this batch. If so, a resumed run leaves it out."""
    every_epochs, every_batches = trainer.check_val_every_n_epoch, trainer.val_check_batch
    if not trainer.enable_validation or not every_batches:
        return False
    batches = _batch_progress(checkpoint)["total" if every_epochs is None else "current"]
    is_due_this_epoch = (trainer.current_epoch + 1) % (every_epochs or 1) == 0
    return is_due_this_epoch and batches["processed"] % every_batches == 0


def _pass_over_validation(trainer: Any) -> None:
    """Move the validation loaders on as one validation would have."""
    iterables = tree_leaves(trainer.val_dataloaders)
    for iterable, batches in zip(iterables, tree_leaves(trainer.num_val_batches), strict=False):
        for loader in loaders_in(iterable):
            for _ in islice(loader, batches):
                pass
