"""PIXEL's published folder layout, which ours follow: `config.json` keys and tensor names."""

import logging
import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pixlm.families.base import stored_head
from pixlm.families.pixel import mpixel_format
from pixlm.families.pixel.config import PixelConfig
from pixlm.nn.encoder import HeadSpec, StripEncoder
from pixlm.nn.transformer import position_table
from pixlm.nn.weight_files import ModelFiles, write_config_and_weights
from pixlm.render import preprocessor

log = logging.getLogger(__name__)

_POSITIONS = "vit.embeddings.position_embeddings"
_DECODER_POSITIONS = "decoder.decoder_pos_embed"
_CLS_POOLER = "vit.pooler.dense"
_RENAMES = (
    (r"^encoder\.cls", "vit.embeddings.cls_token"),
    (r"^encoder\.mask_token", "vit.embeddings.mask_token"),
    (r"^encoder\.positions", _POSITIONS),
    (r"^encoder\.stem", "vit.embeddings.patch_embeddings.projection"),
    (r"^encoder\.transformer\.blocks", "vit.encoder.layer"),
    (r"^encoder\.transformer\.norm", "vit.layernorm"),
    (r"^decoder\.embed", "decoder.decoder_embed"),
    (r"^decoder\.positions", _DECODER_POSITIONS),
    (r"^decoder\.transformer\.blocks", "decoder.decoder_layers"),
    (r"^decoder\.transformer\.norm", "decoder.decoder_norm"),
    (r"^decoder\.predict", "decoder.decoder_pred"),
    (r"^pooler_norm", "pooler.ln"),
    (r"attention_norm", "layernorm_before"),
    (r"attention_out", "attention.output.dense"),
    (r"mlp_norm", "layernorm_after"),
    (r"mlp_in", "intermediate.dense"),
    (r"mlp_out", "output.dense"),
)


def _stored_names(name: str, config: PixelConfig) -> list[str]:
    """The stored tensors that one of ours joins along its first axis."""
    name = re.sub(r"^pooler(?=\.)", _CLS_POOLER if config.has_cls_pooler else "pooler.linear", name)
    for ours, theirs in _RENAMES:
        name = re.sub(ours, theirs, name)
    if ".qkv." in name:
        return [name.replace("qkv", f"attention.attention.{part}") for part in ("query", "key", "value")]
    return [name]


def to_stored(state: dict[str, Tensor], config: PixelConfig) -> dict[str, Tensor]:
    stored: dict[str, Tensor] = {}
    for name, tensor in state.items():
        names = _stored_names(name, config)
        stored.update(zip(names, tensor.chunk(len(names)), strict=True))
    return stored


def from_stored(
    stored: dict[str, Tensor], wanted: dict[str, Tensor], config: PixelConfig, files: ModelFiles
) -> dict[str, Tensor]:
    """A state like `wanted`."""
    # CLS-pooled checkpoints also store the mean pooler, and never use it.
    unused = ("pooler.linear.", "pooler.ln.") if config.has_cls_pooler else ()
    used = {name: tensor for name, tensor in stored.items() if not name.startswith(unused)}
    files.matched(used, to_stored(wanted, config))
    return {
        name: torch.cat([stored[part] for part in _stored_names(name, config)]).float() for name in wanted
    }


def read_pixel_files(files: ModelFiles) -> tuple[PixelConfig, HeadSpec | None, dict[str, Tensor]]:
    stored, settings = files.weights(), files.settings
    pools_cls, spec = f"{_CLS_POOLER}.weight" in stored, None
    # Published configurations do not always name the right architecture, so the weights decide.
    if any(name.startswith("classifier.") for name in stored):
        spec = stored_head(
            files, "classification" if pools_cls or "pooler.linear.weight" in stored else "tagging"
        )
    if settings["model_type"] == "mpixel":
        return mpixel_format.read_config(files, spec), spec, stored
    # Only pixlm's own folders record the pooling.
    pooling = "cls" if pools_cls else "max" if settings.get("pooling") == "max" else "mean"
    found: dict[str, Any] = {"model_type": "pixel", "pooling": pooling}
    # Fine-tuned checkpoints store a shortened position table.
    if settings["model_type"] == "pixel" and _POSITIONS in stored:
        found["max_patches"] = stored[_POSITIONS].shape[1] - 1
    config = files.config(PixelConfig, **found)
    if settings["model_type"] == "vit_mae":
        log.info("This is an image model, so its fixed position tables are replaced with PIXEL's.")
        # transformers 5 saves the decoder under another name than the published one.
        stored = {name.replace("decoder_encoder.layer", "decoder_layers"): t for name, t in stored.items()}
        stored[_POSITIONS] = position_table(config.max_patches, config.hidden_size)
        stored[_DECODER_POSITIONS] = position_table(config.max_patches, config.decoder_hidden_size)
    return config, spec, stored


def write_pixel_files(folder: Path, model: StripEncoder, config: PixelConfig) -> None:
    settings = {
        "architectures": model.architecture(config.model_type.upper()),
        "model_type": config.model_type,
        **config.model_dump(),
        "norm_pix_loss": True,
    }
    if config.model_type == "mpixel":
        settings = mpixel_format.with_published_names(settings)
        preprocessor.write(folder, config.patch_size, model.max_length, model.renderer.font_pixels)
    else:
        settings["image_size"] = [config.patch_size, config.patch_size * config.max_patches]
    write_config_and_weights(folder, settings, model.labels, to_stored(model.state_dict(), config))
    model.renderer.save(folder, model.history.characters)
