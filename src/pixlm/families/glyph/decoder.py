"""Any Hugging Face causal decoder, without its token table and output layer. It is slow to import."""

from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from torch import nn

from pixlm.errors import PixlmError
from pixlm.families.glyph.config import NO_TOKENS, GlyphConfig
from pixlm.hub import download, is_hub_id

_FAILURES = (OSError, ValueError, KeyError, RuntimeError, SafetensorError)


def new_decoder(config: GlyphConfig) -> Any:
    """The decoder that `config` names, with its published weights if it is pre-trained."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    name = config.decoder
    try:
        if name in transformers.CONFIG_MAPPING:
            decoder = build_decoder(_adjusted(_sized(config), config).to_dict())
        else:
            decoder = _from_folder(download(name) if is_hub_id(name) else Path(name), config)
        causal = _is_causal(decoder)
    except _FAILURES as error:
        reason = str(error).strip().splitlines()[0]
        raise PixlmError(f"The decoder {name} is not a causal language model that runs: {reason}") from None
    if not causal:
        raise PixlmError(f"The decoder {name} looks at later positions. Name a causal model, such as gpt2.")
    return decoder


def build_decoder(settings: dict[str, Any]) -> Any:
    """A decoder with random weights, from what `decoder_settings` returned."""
    layout = transformers.AutoConfig.for_model(**settings | NO_TOKENS)
    return _without_tokens(transformers.AutoModelForCausalLM.from_config(layout, dtype=torch.float32))


def _sized(config: GlyphConfig) -> Any:
    width, heads = config.hidden_size, config.num_attention_heads
    if width % heads:
        raise PixlmError(f"hidden_size {width} is no multiple of num_attention_heads {heads}. Change one.")
    sizes = {
        "hidden_size": width,
        "num_hidden_layers": config.num_hidden_layers,
        "num_attention_heads": heads,
        "num_key_value_heads": heads,
        "head_dim": width // heads,
        "intermediate_size": 4 * width,
        "max_position_embeddings": config.sequence_length,
    }
    kind: Any = transformers.CONFIG_MAPPING[config.decoder]
    usual = kind()
    return kind(**{name: size for name, size in sizes.items() if hasattr(usual, name)})


def _adjusted(layout: Any, config: GlyphConfig) -> Any:
    if config.sequence_length > (positions := getattr(layout, "max_position_embeddings", 1 << 30)):
        raise PixlmError(f"The decoder {config.decoder} has {positions} positions. Lower sequence_length.")
    for name, value in layout.to_dict().items():
        if config.dropout is not None and isinstance(value, float) and name.endswith(("dropout", "pdrop")):
            setattr(layout, name, config.dropout)
        # The same function, in one pass over memory where GPT-2's own takes eight.
        elif value == "gelu_new":
            setattr(layout, name, "gelu_pytorch_tanh")
    return layout


def _from_folder(folder: Path, config: GlyphConfig) -> Any:
    if not folder.is_dir():
        raise PixlmError(
            f"There is no decoder at {folder}. Name a folder, a hub id, or a type such as gpt2 or qwen2."
        )
    layout = _adjusted(transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False), config)
    if not config.pretrained:
        return build_decoder(layout.to_dict())
    loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(
        folder, config=layout, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
    )
    network, report = loaded
    if absent := sorted(
        name for name in report["missing_keys"] if name.startswith(network.base_model_prefix)
    ):
        raise PixlmError(f"The weights in {folder} lack {absent[0]}. Use the files of one checkpoint.")
    return _without_tokens(network)


def _without_tokens(network: Any) -> Any:
    """A table of one unused row stays, because some decoders read its width or type."""
    decoder = network.base_model
    width = decoder.get_input_embeddings().embedding_dim
    decoder.set_input_embeddings(nn.Embedding.from_pretrained(torch.zeros(1, width)))
    return decoder


@torch.no_grad()
def _is_causal(decoder: Any) -> bool:
    """By trial, since transformers also lists encoders such as BERT among its causal models."""
    vectors = torch.randn(2, 2, decoder.get_input_embeddings().embedding_dim)
    vectors[1, 0] = vectors[0, 0]
    first, second = decoder.eval()(inputs_embeds=vectors, use_cache=False).last_hidden_state[:, 0]
    return torch.allclose(first, second, rtol=1e-4, atol=1e-4)
