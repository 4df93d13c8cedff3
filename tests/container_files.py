"""The same few images, written into every container."""

import io
import json
import tarfile

import numpy as np
from PIL import Image

SPLITS = ("train", "test")
LABELS = [0, 1, 2, 0, 1, 2]
PIXELS = {
    split: np.random.default_rng(seed).integers(0, 256, (6, 8, 9, 3), np.uint8)
    for seed, split in enumerate(SPLITS)
}


def png(pixels):
    Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def tree():
    """Paths and contents, with the classes taking turns."""
    return {
        f"{split}/{label}/{number}.png": png(PIXELS[split][number])
        for split in SPLITS
        for number, label in enumerate(LABELS)
    }


def shard(split, label_in="cls"):
    files = {}
    for number, label in enumerate(LABELS):
        files[f"{number}.png"] = png(PIXELS[split][number])
        said = {"label": label, "url": "somewhere"} if label_in == "json" else label
        files[f"{number}.{label_in}"] = json.dumps(said).encode()
    return files


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def write_tar(path, files, extra=()):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w" if path.suffix == ".tar" else "w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for member in extra:
            archive.addfile(member)
    return path


def dataset(split, names=("0", "1", "2")):
    import datasets

    images = [{"bytes": png(pixels), "path": None} for pixels in PIXELS[split]]
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=list(names))}
    return datasets.Dataset.from_dict(
        {"image": images, "label": LABELS}, datasets.Features(features)
    )
