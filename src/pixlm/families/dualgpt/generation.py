"""Greedy generation for many strips at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from pixlm.families.dualgpt.attention import Cache
from pixlm.families.dualgpt.network import DualGPTNetwork, Patches
from pixlm.nn.devices import send
from pixlm.nn.packing import Packing, batches_by_size

# No script packs more tokens into a patch, so a model that generates more is stuck in a loop.
_MOST_TOKENS_A_PATCH = 8
# Patches times width times layers in one batch, which bounds the cache.
_BATCH_VALUES = {"cpu": 1 << 21}
_ACCELERATOR_BATCH_VALUES = 1 << 28
_LEAST_BATCH_PATCHES = 2048
# Copying the cache pays once this share of a batch has ended.
_ENDED_SHARE = 0.25


@dataclass
class Generation:
    """The tokens generated for one strip."""

    tokens: list[int]
    # The mean log-probability of the tokens, EOS included.
    likelihood: float
    # False if generation hit the token limit before EOS.
    ended: bool


@torch.inference_mode()
def generate(model: DualGPTNetwork, strips: Sequence[Patches]) -> list[Generation]:
    model.eval()
    config = model.config
    values = _BATCH_VALUES.get(model.device.type, _ACCELERATOR_BATCH_VALUES)
    most = max(_LEAST_BATCH_PATCHES, values // (model.width * config.num_hidden_layers))
    sizes = np.array([model.max_length if config.pad_patches else len(strip) for strip in strips], np.int64)
    written: dict[int, Generation] = {}
    for batch in batches_by_size(sizes, most):
        written |= zip(batch.tolist(), _generate(model, [strips[number] for number in batch]), strict=True)
    return [written[number] for number in range(len(strips))]


def _generate(model: DualGPTNetwork, strips: list[Patches]) -> list[Generation]:
    tokenizer, device, count = model.require_tokenizer(), model.device, len(strips)
    prompts = model.arrange(strips, [[tokenizer.bos]] * count)
    cache = Cache(Packing(prompts.lengths, device, causal=True))
    last = np.cumsum(prompts.lengths) - 1
    states, starts = model.states(prompts, cache.fill)[send(last, device)], prompts.positions[last]
    limits = np.minimum([_MOST_TOKENS_A_PATCH * len(strip) for strip in strips], model.config.max_tokens)
    tokens = np.zeros((count, limits.max()), np.int64)
    lengths, sums = np.zeros(count, np.int64), np.zeros(count)
    # The sequences in the cache, and whether each is still writing.
    cached, going = np.arange(count), np.ones(count, bool)
    for step in range(limits.max()):
        chances, best = model.lm_token_head(states).float().log_softmax(1).max(1)
        chosen, writing = best.cpu().numpy(), cached[going]
        tokens[writing, step], lengths[writing] = chosen[going], step + 1
        sums[writing] += chances.cpu().numpy()[going]
        going &= (chosen != tokenizer.eos) & (step + 1 < limits[cached])
        if not going.any():
            break
        if going.mean() <= 1 - _ENDED_SHARE:
            cache.keep(np.flatnonzero(going))
            cached, chosen, going = cached[going], chosen[going], going[going]
        rows = model.model.embed_tokens(send(chosen, device))
        positions = starts[cached] + np.float32((step + 1) * model.token_step)
        states = model.decode(rows, send(positions, device), cache.extend())
    return [
        Generation(row[:length].tolist(), total / length, row[length - 1] == tokenizer.eos)
        for row, length, total in zip(tokens, lengths.tolist(), sums.tolist(), strict=True)
    ]
