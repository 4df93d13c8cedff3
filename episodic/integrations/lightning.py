"""The callback for `lightning.pytorch`, which an entry point adds to every Trainer."""

from lightning.pytorch import Callback

from episodic.integrations.trainer_hooks import TrainerHooks


class LoaderCallback(TrainerHooks, Callback):
    """Keeps each `Loader` in its place across epochs, reloads and checkpoints."""
