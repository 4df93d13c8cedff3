"""Refuse photos that were stretched on loading, for transforms that keep proportions."""

import warnings

from episodic.encoders.images import PIXELS, STRETCHED, stretching_fingerprints
from episodic.errors import EpisodicError
from episodic.store.format import Store


def refuse_stretched(store: Store | None) -> None:
    """Refuse a store with any stretched image, so that the first batch fails, not a late one."""
    if store is None or not store.has_column(PIXELS):
        return
    if store.has_column(STRETCHED):
        if not store.is_blank(STRETCHED):
            row = int(store.values(STRETCHED).argmax())
            raise EpisodicError(
                'preprocessing("imagenet") and Resize(shorter=True) keep proportions, but '
                f"{store.source_of(row)} was stretched when it was stored. {_remedy(store)}"
            )
    elif store.encoder in stretching_fingerprints(store.values(PIXELS).shape[1:]):
        warnings.warn(
            "This store is too old to record which images it stretched. Any photo that had "
            f"another shape is out of proportion. {_remedy(store)}",
            stacklevel=2,
        )


def _remedy(store: Store) -> str:
    height, width = store.values(PIXELS).shape[2:]
    size = height if height == width else (height, width)
    return (
        f'Load the images with encoder=episodic.images.Pixels({size}, aspect="crop"). To train on '
        'stretched images, use preprocessing("resized") or Resize without shorter.'
    )
