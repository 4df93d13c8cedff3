"""Call a Hugging Face feature extractor on one clip, and find out how it lays out its output."""

from typing import Any, NamedTuple

import numpy as np

from episodic import rng
from episodic.columns import MASK, Array
from episodic.errors import DataError, EpisodicError

# Far enough apart to differ even for an extractor that pads to whole seconds. The longer one
# has an odd number of 10 ms frames, which an extractor that stacks them in pairs has to mask.
PROBE_SECONDS = (0.5, 2.51)


class OutputLayout(NamedTuple):
    """How an extractor's output for one clip follows the clip's length.

    Attributes:
        has_time: Whether it does at all. If not, the extractor pads every clip to one length.
        is_time_last: Whether time is its last dimension rather than its first.
        mask: The name of its mask of frames, unless that is the usual name and it is all ones.
    """

    has_time: bool
    is_time_last: bool = False
    mask: str | None = None


def outputs_of(extractor: Any, wave: Array) -> dict[str, Any]:
    """Return all that the extractor gives for a batch of this one clip."""
    is_stereo = extractor.model_input_names[0] == "input_values" and extractor.feature_size == 2
    clip = np.stack([wave, wave]) if is_stereo else wave.copy()
    try:
        # Some extractors take only batches, and some give only torch's tensors.
        return dict(extractor([clip], sampling_rate=extractor.sampling_rate, return_tensors="pt"))
    except (ValueError, RuntimeError, IndexError) as error:
        raise DataError(f"the feature extractor refuses it ({error}).") from error


def layout_of(extractor: Any) -> OutputLayout:
    """Compare the extractor's outputs for a short and a long stretch of noise."""
    name, kind = extractor.model_input_names[0], type(extractor).__name__
    try:
        short, long = (outputs_of(extractor, _noise(extractor, s)) for s in PROBE_SECONDS)
    except DataError as error:
        raise EpisodicError(f"{kind} cannot encode plain noise: {error}") from error
    shapes = short[name].shape[1:], long[name].shape[1:]
    growing = [
        at for at, (before, after) in enumerate(zip(*shapes, strict=True)) if before != after
    ]
    if not growing:
        return OutputLayout(has_time=False)
    if growing not in ([0], [len(shapes[0]) - 1]):
        raise EpisodicError(
            f"{kind} gives the shapes {list(shapes[0])} and {list(shapes[1])} for two clips, and "
            "only a first or a last dimension can be padded. Load with episodic.audio.Waveform, "
            "and call the extractor on each batch."
        )
    masks = (
        key
        for key in long
        if key.endswith("_mask")
        and long[key].shape == (1, shapes[1][growing[0]])
        and (key != MASK or not long[key].all())
    )
    return OutputLayout(has_time=True, is_time_last=growing != [0], mask=next(masks, None))


def _noise(extractor: Any, seconds: float) -> Array:
    places = np.arange(int(seconds * extractor.sampling_rate))
    return (rng.unit(rng.words(rng.key("probe"), places)) - 0.5).astype(np.float32)
