"""Have Lightning measure an epoch again when a pass has another length than the one before.

Left alone, it cuts every epoch to the length of the first, and validates only at that length.
"""

from typing import TYPE_CHECKING, Any

from episodic.errors import EpisodicError
from episodic.integrations.positions import is_endless, loaders_in

if TYPE_CHECKING:
    from episodic.loader import Loader

# As a number of epochs between reloads, this makes one due whenever Lightning looks.
ALWAYS = -1


class EpochLength:
    """The lengths that the training loaders had when Lightning last asked for them."""

    def __init__(self) -> None:
        self._loaders: list[Loader] = []
        self._lengths: list[int] = []

    def note(self, trainer: Any) -> None:
        """Take the lengths of loaders that Lightning has just set up, before they are moved."""
        loaders = loaders_in(trainer.train_dataloader)
        if loaders != self._loaders:
            self._loaders, self._lengths = loaders, _lengths(loaders)

    def update(self, trainer: Any) -> None:
        """Have the loaders measured again if they now stand in passes of other lengths."""
        lengths = _lengths(self._loaders)
        if lengths == self._lengths:
            return
        asked = trainer.reload_dataloaders_every_n_epochs
        trainer.reload_dataloaders_every_n_epochs = ALWAYS
        try:
            trainer.fit_loop.setup_data()
        finally:
            trainer.reload_dataloaders_every_n_epochs = asked
        if loaders_in(trainer.train_dataloader) != self._loaders:
            raise EpisodicError(
                "The passes of this Loader differ in length, and Lightning would cut them to that "
                "of the first. Make the Loader once, and return that one from train_dataloader()."
            )
        self._lengths = lengths


def _lengths(loaders: list["Loader"]) -> list[int]:
    return [len(loader) for loader in loaders if not is_endless(loader)]
