"""The callback for `pytorch_lightning`, which an entry point adds to every Trainer."""

from pytorch_lightning import Callback

from episodic.integrations.trainer_hooks import TrainerHooks


class LoaderCallback(TrainerHooks, Callback):
    """Keeps each `Loader` in its place across epochs, reloads and checkpoints."""
