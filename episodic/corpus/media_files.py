"""Write the images, clips or features of a corpus as files that decode to the same values."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from episodic._util.extras import optional
from episodic.columns import LABELS, Ragged
from episodic.corpus.originals import originals
from episodic.corpus.view import View
from episodic.encoders.sound import TAG
from episodic.errors import EpisodicError
from episodic.readers.discovery.roots import Data
from episodic.schema.fields import EXPORTED_FOLDER, declared
from episodic.schema.media import Media

ENDINGS = {"images": ".png", "audio": ".wav", "features": ".npy"}
# File systems slow down on folders that are much larger.
FILES_PER_FOLDER = 10_000


def write_media(view: View, folder: Path, source: Data | None) -> None:
    """Write each distinct sample of `view` below `folder`."""
    kind, names = view.store.kind, _file_names(view)
    for identity, media in originals(view, source):
        path = folder / names[identity]
        path.parent.mkdir(exist_ok=True)
        _WRITERS[kind](media, path)


def manifest_columns(view: View, prefix: str) -> Iterator[dict[str, Any]]:
    """Return for each sample its file, with `prefix`, and the fields that only clips have."""
    store, rows, names = view.store, view.rows(), _file_names(view)
    identities = store.identities(rows).tolist()
    columns: dict[str, list[Any]] = {"file_name": [prefix + names[own] for own in identities]}
    if store.has_column(TAG):
        columns[declared("tag")] = store.strings(TAG, rows)
    # Labels that an encoder made from the texts are made again from them.
    if store.has_column(LABELS) and "label_count" not in store.notes:
        columns |= _listed_targets(view)
    return (dict(zip(columns, own, strict=True)) for own in zip(*columns.values(), strict=True))


def _listed_targets(view: View) -> dict[str, list[Any]]:
    if not view.store.has_axis(LABELS):
        if isinstance(scores := view.store.read(LABELS, view.rows()), Ragged):
            raise EpisodicError(
                "A manifest cannot hold a label for each frame. Keep this corpus with corpus.save."
            )
        return {"score": list(scores[:, 0])}
    numbers: Any = view.store.read(LABELS, view.rows())
    each = np.split(numbers.values, numbers.lengths.cumsum()[:-1])
    return {declared("token_numbers"): ["_".join(map(str, own.tolist())) for own in each]}


def _file_names(view: View) -> dict[int, str]:
    """Return a name for each identity. Equal samples share a file."""
    distinct = dict.fromkeys(view.store.identities(view.rows()).tolist())
    digits, ending = len(str(len(distinct))), ENDINGS[view.store.kind]
    return {
        identity: f"{EXPORTED_FOLDER}{number // FILES_PER_FOLDER}/{number:0{digits}}{ending}"
        for number, identity in enumerate(distinct)
    }


def _write_image(image: Media, path: Path) -> None:
    pixels = image.values[..., 0] if image.values.shape[2] == 1 else image.values
    optional("PIL.Image", "images").fromarray(pixels).save(path, compress_level=1)


def _write_clip(clip: Media, path: Path) -> None:
    levels = clip.values * 2**15
    whole = levels.clip(-(2**15), 2**15 - 1).astype(np.int16)
    # Bytes are compared, since 0.0 equals -0.0 but has another identity.
    is_16_bit = whole.astype(np.float32).tobytes() == levels.tobytes()
    wave, subtype = (whole, "PCM_16") if is_16_bit else (clip.values, "FLOAT")
    with path.open("xb") as stream:
        optional("soundfile", "audio").write(stream, wave, clip.rate, subtype, format="WAV")


def _write_features(features: Media, path: Path) -> None:
    np.save(path, features.values)


_WRITERS = {"images": _write_image, "audio": _write_clip, "features": _write_features}
