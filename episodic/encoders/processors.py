"""Say where a Hugging Face processor belongs, when it is passed in the wrong place."""

from typing import Any

FOR_IMAGES = (
    "For images, leave it out, or choose a size with encoder=episodic.images.Pixels(size=84)."
)


def is_for_sound(processor: Any) -> bool:
    return hasattr(getattr(processor, "feature_extractor", processor), "sampling_rate")


def advice_for(processor: Any) -> str | None:
    """Return what to pass in place of a processor of images or sound. None for anything else."""
    name, advice = type(processor).__name__, []
    if is_for_sound(processor):
        advice.append("For sound, pass it as encoder=episodic.audio.Pretrained(processor).")
    of_images = getattr(processor, "image_processor", processor)
    if hasattr(of_images, "preprocess") and hasattr(of_images, "model_input_names"):
        advice.append(f"For images, pass {_like(of_images)}.")
    if advice and hasattr(processor, "tokenizer"):
        advice.append("For texts, pass tokenizer=processor.tokenizer.")
    return f"{name} does not go here. {' '.join(advice)}" if advice else None


def _like(processor: Any) -> str:
    """Return the arguments that give images of an image processor's size and scale."""
    is_cropped = getattr(processor, "do_center_crop", False)
    size = getattr(processor, "crop_size" if is_cropped else "size", None) or {}
    side = size if isinstance(size, int) else size.get("shortest_edge") or size.get("longest_edge")
    if isinstance(size, int) or not size.get("height"):
        side, is_cropped = side or 224, True
    else:
        side = (
            size["height"] if size["height"] == size["width"] else (size["height"], size["width"])
        )
    aspect = ', aspect="crop"' if is_cropped else ""
    arguments = f"encoder=episodic.images.Pixels(size={side}, channels=3{aspect}) in its place"
    mean, std = (getattr(processor, name, None) for name in ("image_mean", "image_std"))
    if getattr(processor, "do_normalize", False) and mean is not None:
        arguments += f", and give the Loader transform=episodic.images.Standardize({mean}, {std})"
    return arguments
