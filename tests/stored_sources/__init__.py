"""A wide range of sources whose loader states are stored in `formats/1/more_loaders.json`.

Only names of release 0.1.0 appear here, since that release wrote the file from these sources.
"""

import hashlib
from itertools import islice

import torch

import episodic
from tests.stored_sources.catalogue import generated, recipes
from tests.stored_sources.media import image_transforms, manifests, scenarios, sound
from tests.stored_sources.texts import batch_options, in_memory, teachers, text_episodes, views

BATCHES_COMPARED = 3
# Each takes an empty folder, and yields named loaders.
FAMILIES = [
    text_episodes,
    teachers,
    views,
    batch_options,
    in_memory,
    image_transforms,
    scenarios,
    sound,
    manifests,
    generated,
    recipes,
]


def tensors_of(samples):
    named = {**samples.inputs, "labels": samples.labels, "sample_ids": samples.sample_ids}
    optional = ("teacher_logits", "loss_mask", "positions", "class_labels", "is_last", "valid")
    named |= {name: getattr(samples, name, None) for name in optional}
    return {name: named[name] for name in sorted(named) if isinstance(named[name], torch.Tensor)}


def summary(stream):
    """A digest of the next batches' shapes and integers, and a weighted mean of their floats.

    The last bits of a float differ between platforms, so the means are compared with a tolerance.
    """
    digest, means = hashlib.sha256(), []
    for batch in islice(stream, BATCHES_COMPARED):
        sides = [batch] if isinstance(batch, episodic.Samples) else [batch.support, batch.query]
        mean = 0.0
        for name, tensor in (item for side in sides for item in tensors_of(side).items()):
            digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
            if tensor.is_floating_point():
                # The weights make the order of the values count.
                values = tensor.double().flatten()
                mean += (
                    float(values @ torch.arange(len(values)).double().square().sin())
                    / len(values) ** 0.5
                )
            else:
                digest.update(str(tensor.tolist()).encode())
        means.append(round(mean, 5))
    return {"digest": digest.hexdigest()[:16], "means": means}
