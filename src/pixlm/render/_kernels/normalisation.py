"""NFD and NFC of one cluster, so that equivalent spellings get the same font and glyphs."""

from pixlm.render._kernels.constants import LONGEST
from pixlm.render._kernels.native import for_kernels, step
from pixlm.render._kernels.state import State, address

_decompose = for_kernels("hb_unicode_decompose", "ipipp")
_compose = for_kernels("hb_unicode_compose", "ipiip")
_combining_class = for_kernels("hb_unicode_combining_class", "ipi")

# A character decomposes into at most four. The two entries after that take HarfBuzz's results.
RESULT = 4 * LONGEST
SCRATCH_SIZE = RESULT + 2


@step
def result_address(state: State) -> int:
    return address(state.scratch) + 4 * RESULT


@step
def decompose(state: State, start: int, end: int) -> int:
    """Write the NFD of at most `LONGEST` code points to `state.scratch`, and return its length."""
    scratch, unicode, result = state.scratch, state.unicode, result_address(state)
    length = end - start
    for index in range(length):
        scratch[index] = state.codes[start + index]
    index = 0
    while index < length:
        if not _decompose(unicode, scratch[index], result, result + 4):
            index += 1
            continue
        scratch[index] = scratch[RESULT]
        if scratch[RESULT + 1]:
            for later in range(length, index + 1, -1):
                scratch[later] = scratch[later - 1]
            scratch[index + 1] = scratch[RESULT + 1]
            length += 1
    for index in range(1, length):
        code, place = scratch[index], index
        rank = _combining_class(unicode, code)
        while rank and place and _combining_class(unicode, scratch[place - 1]) > rank:
            scratch[place] = scratch[place - 1]
            place -= 1
        scratch[place] = code
    return length


@step
def compose(state: State, length: int) -> int:
    """Turn the NFD in `state.scratch` into NFC, and return its length."""
    scratch, unicode, result = state.scratch, state.unicode, result_address(state)
    kept, starter, last_rank = 0, -1, 0
    for index in range(length):
        code = scratch[index]
        rank = _combining_class(unicode, code)
        reachable = starter >= 0 and (starter == kept - 1 or last_rank < rank)
        if reachable and _compose(unicode, scratch[starter], code, result):
            scratch[starter] = scratch[RESULT]
            continue
        if rank == 0:
            starter = kept
        scratch[kept], last_rank = code, rank
        kept += 1
    return kept
