"""How the default model's weights are kept small: rounded when they are learned, and compressed on disk."""

import torch
from torch import Tensor, nn

from pixlm.errors import PixlmError
from pixlm.nn.compression import compress, decompress
from pixlm.nn.weight_files import ModelFiles

# A tensor of this many bytes is compressed, and its name gets the ending.
_LARGE, _ENDING = 1 << 17, ".zst"
# Rounding keeps about this many steps between 0 and a typical weight, which is then within 1% of its value.
_STEPS = 32


def round_weights(model: nn.Module, frozen: str | None = None) -> None:
    """Round each large matrix in place, so that it compresses well, unless its name contains `frozen`."""
    for name, tensor in model.state_dict().items():
        is_large_matrix = tensor.dtype == torch.float32 and tensor.ndim == 2 and tensor.nbytes >= _LARGE
        if is_large_matrix and tensor.any() and not (frozen and frozen in name):
            # A multiple of a power of two has zeros for its last bits. Adding 0 turns -0 into 0.
            step = torch.exp2(torch.log2(tensor[tensor != 0].square().mean().sqrt() / _STEPS).round())
            tensor.div_(step).round_().mul_(step).add_(0.0)


def compressed(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in weights.items() if tensor.nbytes < _LARGE} | {
        name + _ENDING: torch.from_numpy(compress(tensor.cpu().numpy()))
        for name, tensor in weights.items()
        if tensor.nbytes >= _LARGE
    }


def read_weights(files: ModelFiles) -> dict[str, Tensor]:
    """The tensors of a checkpoint of any release, none of them compressed."""
    weights = files.weights()
    for name in [name for name in weights if name.endswith(_ENDING)]:
        try:
            weights[name.removesuffix(_ENDING)] = torch.from_numpy(decompress(weights.pop(name).numpy()))
        except (ValueError, TypeError) as error:
            raise PixlmError(
                f"{name} in the weights of {files.name} is damaged ({error}). Copy or download it again."
            ) from None
    return weights
