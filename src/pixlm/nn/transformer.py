"""Pre-norm transformer blocks over packed rows, with PIXEL's position table and rotary positions."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pixlm.nn.dropout import dropout
from pixlm.nn.packing import Packing

_POSITION_GRID_SIDE = 23


def position_table(patches: int, width: int) -> Tensor:
    """Sines and cosines of a square grid, although the image is one row. CLS comes first, as zeros."""
    frequencies = 10000.0 ** -(torch.arange(width // 4, dtype=torch.float64) / (width // 4))
    index = torch.arange(patches)
    column = (index % _POSITION_GRID_SIDE)[:, None] * frequencies
    row = (index // _POSITION_GRID_SIDE)[:, None] * frequencies
    table = torch.cat([column.sin(), column.cos(), row.sin(), row.cos()], dim=1)
    return F.pad(table, (0, 0, 1, 0)).float()[None]


def rotary_factors(positions: Tensor, head_width: int, theta: float) -> Tensor:
    """The cosines and signed sines by which `rotate` turns each row, shaped (2, rows, 1, head width)."""
    frequencies = theta ** -(torch.arange(0, head_width, 2, device=positions.device) / head_width)
    angles = positions[:, None, None] * frequencies
    cosines, sines = angles.cos(), angles.sin()
    return torch.stack([torch.cat([cosines, cosines], -1), torch.cat([-sines, sines], -1)])


def rotate(heads: Tensor, rotation: Tensor) -> Tensor:
    """Rotary positions in Llama's form, where each channel pairs with the one half a head away."""
    partners = heads.roll(heads.shape[-1] // 2, -1)
    return (heads * rotation[0] + partners * rotation[1]).to(heads.dtype)


def _mix_neighbours(states: Tensor, continues: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """Each row plus shares of its neighbours. `continues` is 0 between two sequences, and else 1."""
    from_before, from_after = states[:-1] * continues * before, states[1:] * continues * after
    return states + F.pad(from_before, (0, 0, 1, 0)) + F.pad(from_after, (0, 0, 0, 1))


class Block(nn.Module):
    """Self-attention and an MLP. `dropouts` are those of the hidden states and of the attention weights."""

    def __init__(
        self,
        width: int,
        heads: int,
        hidden_width: int,
        eps: float,
        dropouts: tuple[float, float],
        mixes_neighbours: bool = False,
    ) -> None:
        super().__init__()
        self.heads = heads
        self.hidden_dropout, self.attention_dropout = dropouts
        # For each channel, how much of the row before and of the row after is added to it.
        self.neighbour_shares = nn.Parameter(torch.zeros(2 * width)) if mixes_neighbours else None
        self.attention_norm = nn.LayerNorm(width, eps)
        self.qkv = nn.Linear(width, 3 * width)
        self.attention_out = nn.Linear(width, width)
        self.mlp_norm = nn.LayerNorm(width, eps)
        self.mlp_in = nn.Linear(width, hidden_width)
        self.mlp_out = nn.Linear(hidden_width, width)

    def forward(
        self, states: Tensor, packing: Packing, wanted: Tensor | None = None, rotation: Tensor | None = None
    ) -> Tensor:
        if self.neighbour_shares is not None:
            states = _mix_neighbours(states, packing.continues, *self.neighbour_shares.chunk(2))
        query, key, value = self.before_attention(states, rotation).unbind(1)
        mixed = packing.attend(query, key, value, self.attention_dropout * self.training).flatten(1)
        if wanted is not None:
            states, mixed = states.index_select(0, wanted), mixed.index_select(0, wanted)
        return self.after_attention(states, mixed)

    def before_attention(self, states: Tensor, rotation: Tensor | None) -> Tensor:
        """Queries, keys and values, shaped (rows, 3, heads, head width)."""
        projected = self.qkv(self.attention_norm(states)).unflatten(1, (3, self.heads, -1))
        if rotation is None:
            return projected
        query, key, value = projected.unbind(1)
        return torch.stack([rotate(query, rotation), rotate(key, rotation), value], 1)

    def after_attention(self, states: Tensor, mixed: Tensor) -> Tensor:
        probability = self.hidden_dropout if self.training else 0.0
        states = states + dropout(self.attention_out(mixed), probability)
        return states + dropout(self.mlp_out(F.gelu(self.mlp_in(self.mlp_norm(states)))), probability)


class Transformer(nn.Module):
    """Blocks followed by a layer norm. With a `rope_theta`, their attention has rotary positions."""

    def __init__(self, blocks: list[Block], norm: nn.LayerNorm, rope_theta: float | None = None) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(blocks)
        self.norm = norm
        self.rope_theta, self.head_width = rope_theta, blocks[0].qkv.in_features // blocks[0].heads

    def forward(
        self, states: Tensor, packing: Packing, positions: Tensor, wanted: Tensor | None = None
    ) -> Tensor:
        """The final states of the `wanted` rows. The last block spends nothing on the others."""
        rotation = rotary_factors(positions, self.head_width, self.rope_theta) if self.rope_theta else None
        *inner, last = self.blocks
        for block in inner:
            states = block(states, packing, None, rotation)
        return self.norm(last(states, packing, wanted, rotation))


def compiler_problem(device: torch.device) -> str | None:
    """Why `torch.compile` fails here, if it does. It needs a C compiler, Python's headers and Triton."""
    try:
        torch.compile(lambda values: values.sin() + 1)(torch.ones(8, device=device))
    except RuntimeError as error:
        return str(error).strip().splitlines()[0]
    return None


def compile_blocks(model: nn.Module, backend: str = "inductor") -> None:
    """Compile the dense halves of each block. Their only free size is the row count, so one graph serves."""
    for block in model.modules():
        if isinstance(block, Block):
            for half in ("before_attention", "after_attention"):
                setattr(block, half, torch.compile(getattr(block, half), dynamic=True, backend=backend))
