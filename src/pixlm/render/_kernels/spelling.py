"""Canonical normalisation of one cluster, so that equivalent spellings get the same font and glyphs."""

from pixlm.render._kernels.native import for_kernels, step
from pixlm.render._kernels.state import LONGEST, State, address

_decompose = for_kernels("hb_unicode_decompose", "ipipp")
_compose = for_kernels("hb_unicode_compose", "ipiip")
_combining_class = for_kernels("hb_unicode_combining_class", "ipi")

# A character decomposes into at most four. The two entries after that take HarfBuzz's results.
RESULT = 4 * LONGEST
SPARE_SIZE = RESULT + 2


@step
def result_address(state: State) -> int:
    return address(state.spare) + 4 * RESULT


@step
def decompose(state: State, start: int, end: int) -> int:
    """Write the NFD of at most `LONGEST` code points to `state.spare`, and return its length."""
    spare, unicode, result = state.spare, state.unicode, result_address(state)
    length = end - start
    for index in range(length):
        spare[index] = state.codes[start + index]
    index = 0
    while index < length:
        if not _decompose(unicode, spare[index], result, result + 4):
            index += 1
            continue
        spare[index] = spare[RESULT]
        if spare[RESULT + 1]:
            for later in range(length, index + 1, -1):
                spare[later] = spare[later - 1]
            spare[index + 1] = spare[RESULT + 1]
            length += 1
    for index in range(1, length):
        code, place = spare[index], index
        rank = _combining_class(unicode, code)
        while rank and place and _combining_class(unicode, spare[place - 1]) > rank:
            spare[place] = spare[place - 1]
            place -= 1
        spare[place] = code
    return length


@step
def compose(state: State, length: int) -> int:
    """Turn the NFD in `state.spare` into NFC, and return its length."""
    spare, unicode, result = state.spare, state.unicode, result_address(state)
    kept, starter, last_rank = 0, -1, 0
    for index in range(length):
        code = spare[index]
        rank = _combining_class(unicode, code)
        reachable = starter >= 0 and (starter == kept - 1 or last_rank < rank)
        if reachable and _compose(unicode, spare[starter], code, result):
            spare[starter] = spare[RESULT]
            continue
        if rank == 0:
            starter = kept
        spare[kept], last_rank = code, rank
        kept += 1
    return kept
