"""What a glyph model costs, as in paper 3's Table 2. All of it is counted, so no machine changes it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from pixlm.families.glyph.network import GlyphNetwork

# A trained weight also has a gradient and Adam's two moments.
_COPIES_IF_TRAINED = 4


def count_cost(model: GlyphNetwork, batch_size: int, distinct: int) -> dict[str, float]:
    """For steps of `batch_size` sequences that hold `distinct` different characters.

    GFLOPs are those of one sequence's forward pass. Memory is that of a whole step in float32.
    """
    length, side = model.max_length, model.config.resolution
    vectors = torch.zeros(1, length, model.width, device=model.device, requires_grad=True)
    flops, kept = _trace(model, lambda: model.logits_from_vectors(vectors).log_softmax(-1))
    one = two = np.zeros(2)
    if model.config.input == "glyphs":
        one, two = (
            _trace(model, partial(model.encode_images, torch.zeros(count, side, side, device=model.device)))
            for count in (1, 2)
        )
    # The reference glyphs are a fixed cost of each step.
    glyph_flops, glyph_kept = one + (two - one) * (distinct - 1)
    every_flops, _ = one + (two - one) * (batch_size * length - 1)
    weights = sum(p.nbytes * (_COPIES_IF_TRAINED if p.requires_grad else 1) for p in model.parameters())
    return {
        # The paper leaves out the decoder, which the glyph model and its index control share.
        "parameters": _size(model.input) + _size(model.head),
        "input_parameters": _size(model.input),
        "decoder_parameters": _size(model.decoder),
        "distinct_characters_in_a_step": distinct,
        "gflops": (flops + glyph_flops / batch_size) / 1e9,
        "gflops_encoding_every_position": (flops + every_flops / batch_size) / 1e9,
        "memory_megabytes": (weights + kept * batch_size + glyph_kept) / 1e6,
    }


def _size(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _trace(model: GlyphNetwork, forward: Callable[[], Tensor]) -> NDArray[np.float64]:
    """The FLOPs of a forward pass, and the bytes of activations that it saves for the backward pass."""
    weights = {parameter.untyped_storage().data_ptr() for parameter in model.parameters()}
    kept = {}

    def keep(tensor: Tensor) -> Tensor:
        if (storage := tensor.untyped_storage()).data_ptr() not in weights:
            kept[storage.data_ptr()] = storage.nbytes()
        return tensor

    for part in model.children():
        part.train()
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        forward()
    # The counter does not know the CPU's fused attention.
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        forward()
    model.eval()
    return np.array([counter.get_total_flops(), sum(kept.values())], np.float64)
