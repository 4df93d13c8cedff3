"""Write images in each published format."""

import gzip
import struct

import numpy as np
from PIL import Image
from scipy.io import savemat


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def served(pixels):
    """What `[n, height, width, channels]` bytes must be served as."""
    return pixels.transpose(0, 3, 1, 2).astype(np.float32) / np.float32(255)


def write_image(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
    return path


def write_folders(root, classes, each, shape=(8, 8, 3), seed=0, ending="png"):
    pixels = noise(len(classes), each, *shape, seed=seed)
    for name, own in zip(classes, pixels, strict=True):
        for number, image in enumerate(own):
            write_image(root / name / f"{number:03}.{ending}", image)
    return pixels.reshape(-1, *shape)


def idx_bytes(array):
    return (
        bytes([0, 0, 8, array.ndim])
        + struct.pack(f">{array.ndim}I", *array.shape)
        + array.tobytes()
    )


def write_idx(root, prefix, count, seed=0, ending="", side=28):
    pixels, labels = noise(count, side, side, seed=seed), np.arange(count, dtype=np.uint8) % 10
    root.mkdir(parents=True, exist_ok=True)
    pack = gzip.compress if ending else bytes
    (root / f"{prefix}-images-idx3-ubyte{ending}").write_bytes(pack(idx_bytes(pixels)))
    (root / f"{prefix}-labels-idx1-ubyte{ending}").write_bytes(pack(idx_bytes(labels)))
    return pixels[..., None], labels


def write_mnist(root, train=40, test=20, seed=0):
    return write_idx(root, "train", train, seed, ".gz"), write_idx(
        root, "t10k", test, seed + 1, ".gz"
    )


def write_cifar(path, count, classes, seed=0):
    pixels, labels = noise(count, 32, 32, 3, seed=seed), np.arange(count) % classes
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        for image, label in zip(pixels, labels.tolist(), strict=True):
            file.write(bytes([label] if classes == 10 else [label // 5, label]))
            file.writelines(image[..., plane].tobytes() for plane in range(3))
    return pixels, labels


def write_cifar10(root, each=10):
    names = [*(f"data_batch_{n}.bin" for n in range(1, 6)), "test_batch.bin"]
    folder = root / "cifar-10-batches-bin"
    written = [write_cifar(folder / name, each, 10, seed) for seed, name in enumerate(names)]
    (folder / "batches.meta.txt").write_text("airplane\nautomobile\n")
    return [np.concatenate(part) for part in zip(*written, strict=True)]


def write_svhn(path, count, seed=0):
    pixels, digits = noise(count, 32, 32, 3, seed=seed), np.arange(count) % 10
    path.parent.mkdir(parents=True, exist_ok=True)
    savemat(path, {"X": pixels.transpose(1, 2, 3, 0), "y": np.where(digits, digits, 10)[:, None]})
    return pixels, digits
