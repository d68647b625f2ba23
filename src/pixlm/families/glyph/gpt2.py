"""GPT-2 in plain torch, with transformers' weight names, for opening a saved glyph model.

Importing transformers' own takes longer than all the rest of a prediction. Other decoders still need it.
"""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# The settings under which transformers' GPT-2 computes what this one does.
_USUAL = {
    "model_type": "gpt2",
    "activation_function": "gelu_pytorch_tanh",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "reorder_and_upcast_attn": False,
    "add_cross_attention": False,
}


def is_usual_gpt2(settings: Mapping[str, Any]) -> bool:
    return all(settings.get(name) == value for name, value in _USUAL.items())


class Conv1D(nn.Module):
    """A linear layer whose weight is stored transposed. Muon knows it by this name, which is GPT-2's own."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight, self.bias = (
            nn.Parameter(torch.zeros(inputs, outputs)),
            nn.Parameter(torch.zeros(outputs)),
        )

    def forward(self, states: Tensor) -> Tensor:
        return F.linear(states, self.weight.T, self.bias)


class _Gpt2Block(nn.Module):
    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        width, self.heads, eps = settings["n_embd"], settings["n_head"], settings["layer_norm_epsilon"]
        inner = settings["n_inner"] or 4 * width
        self.attention_dropout, self.dropout = settings["attn_pdrop"], nn.Dropout(settings["resid_pdrop"])
        self.ln_1 = nn.LayerNorm(width, eps)
        self.attn = nn.ModuleDict({"c_attn": Conv1D(width, 3 * width), "c_proj": Conv1D(width, width)})
        self.ln_2 = nn.LayerNorm(width, eps)
        self.mlp = nn.ModuleDict({"c_fc": Conv1D(width, inner), "c_proj": Conv1D(inner, width)})

    def forward(self, states: Tensor) -> Tensor:
        projected = self.attn["c_attn"](self.ln_1(states)).unflatten(2, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4)
        dropout = self.attention_dropout * self.training
        mixed = F.scaled_dot_product_attention(query, key, value, dropout_p=dropout, is_causal=True)
        states = states + self.dropout(self.attn["c_proj"](mixed.transpose(1, 2).flatten(2)))
        hidden = F.gelu(self.mlp["c_fc"](self.ln_2(states)), approximate="tanh")
        return states + self.dropout(self.mlp["c_proj"](hidden))


class Gpt2(nn.Module):
    """It has the part of a transformers decoder's interface that a glyph model uses. Load weights into it."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__()
        self.settings, width = dict(settings), settings["n_embd"]
        self.wte = nn.Embedding.from_pretrained(torch.zeros(1, width))
        self.wpe = nn.Embedding(settings["n_positions"], width)
        self.drop = nn.Dropout(settings["embd_pdrop"])
        self.h = nn.Sequential(*(_Gpt2Block(settings) for _ in range(settings["n_layer"])))
        self.ln_f = nn.LayerNorm(width, settings["layer_norm_epsilon"])

    def get_input_embeddings(self) -> nn.Embedding:
        return self.wte

    def forward(self, inputs_embeds: Tensor, use_cache: bool = False) -> SimpleNamespace:
        states = self.drop(inputs_embeds + self.wpe.weight[: inputs_embeds.shape[1]])
        return SimpleNamespace(last_hidden_state=self.ln_f(self.h(states)))
