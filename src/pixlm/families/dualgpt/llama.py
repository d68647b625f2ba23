"""Llama over sequences that lie end to end, with the weight names and the initialisation of transformers'.

Importing transformers' own takes longer than all the rest of a prediction.
"""

import torch.nn.functional as F
from torch import Tensor, nn

from pixlm.families.dualgpt.attention import Mixer
from pixlm.families.dualgpt.config import LlamaSettings
from pixlm.nn.transformer import rotary_factors, rotate


class _LlamaAttention(nn.Module):
    def __init__(self, settings: LlamaSettings, number: int) -> None:
        super().__init__()
        width, heads, bias = settings.hidden_size, settings.num_attention_heads, settings.attention_bias
        key_heads = settings.num_key_value_heads or heads
        self.head_width = width // heads
        # A mixer reads these three.
        self.layer_idx, self.num_key_value_groups = number, heads // key_heads
        self.attention_dropout = settings.attention_dropout
        self.q_proj = nn.Linear(width, width, bias)
        self.k_proj = nn.Linear(width, key_heads * self.head_width, bias)
        self.v_proj = nn.Linear(width, key_heads * self.head_width, bias)
        self.o_proj = nn.Linear(width, width, bias)

    def forward(self, rows: Tensor, rotation: Tensor, mixer: Mixer) -> Tensor:
        layers = self.q_proj, self.k_proj, self.v_proj
        query, key, value = (layer(rows).unflatten(1, (-1, self.head_width)) for layer in layers)
        return self.o_proj(mixer(self, rotate(query, rotation), rotate(key, rotation), value).flatten(1))


class _GatedMLP(nn.Module):
    def __init__(self, width: int, hidden_width: int) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(width, hidden_width, bias=False)
        self.up_proj = nn.Linear(width, hidden_width, bias=False)
        self.down_proj = nn.Linear(hidden_width, width, bias=False)

    def forward(self, rows: Tensor) -> Tensor:
        return self.down_proj(F.silu(self.gate_proj(rows)) * self.up_proj(rows))


class _LlamaLayer(nn.Module):
    def __init__(self, settings: LlamaSettings, number: int) -> None:
        super().__init__()
        self.self_attn = _LlamaAttention(settings, number)
        self.mlp = _GatedMLP(settings.hidden_size, settings.intermediate_size)
        self.input_layernorm = nn.RMSNorm(settings.hidden_size, settings.rms_norm_eps)
        self.post_attention_layernorm = nn.RMSNorm(settings.hidden_size, settings.rms_norm_eps)

    def forward(self, rows: Tensor, rotation: Tensor, mixer: Mixer) -> Tensor:
        rows = rows + self.self_attn(self.input_layernorm(rows), rotation, mixer)
        return rows + self.mlp(self.post_attention_layernorm(rows))


class Llama(nn.Module):
    """The token table and the decoder layers. A `Mixer` decides which rows attend to which."""

    def __init__(self, settings: LlamaSettings) -> None:
        super().__init__()
        self._head_width = settings.hidden_size // settings.num_attention_heads
        self._theta = settings.rope_theta
        self.embed_tokens = nn.Embedding(settings.vocab_size, settings.hidden_size)
        self.layers = nn.ModuleList(_LlamaLayer(settings, at) for at in range(settings.num_hidden_layers))
        self.norm = nn.RMSNorm(settings.hidden_size, settings.rms_norm_eps)
        for module in self.modules():
            if isinstance(module, nn.Linear | nn.Embedding):
                nn.init.normal_(module.weight, std=settings.initializer_range)
            if isinstance(module, nn.Linear) and module.bias is not None:
                nn.init.zeros_(module.bias)

    def forward(self, rows: Tensor, positions: Tensor, mixer: Mixer) -> Tensor:
        rotation = rotary_factors(positions, self._head_width, self._theta)
        # The residual stream stays in float32 under autocast.
        rows = rows.float()
        for layer in self.layers:
            rows = layer(rows, rotation, mixer)
        return self.norm(rows)
