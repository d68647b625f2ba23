import pytest
import torch

import pixlm


@pytest.fixture(scope="session")
def rows(toy):
    """The texts and labels of each split of the toy task."""
    splits = {}
    for split in ("train", "test"):
        pairs = [line.split("\t") for line in (toy.topics / f"{split}.tsv").read_text().splitlines()]
        splits[split] = [text for _, text in pairs], [label for label, _ in pairs]
    return splits


@pytest.fixture(scope="session")
def units(toy):
    return pixlm.load(toy.units)


@pytest.fixture(scope="session")
def short(toy):
    """An untrained PIXEL classifier that reads only 12 patches."""
    torch.manual_seed(0)
    model = pixlm.load(toy.pixel).with_labels(["fire", "water"])
    model.network.renderer = model.renderer = model.renderer.replace(max_patches=12)
    return model
