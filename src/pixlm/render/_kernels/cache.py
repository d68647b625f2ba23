"""A hash table of bounded size that gives a slot to each style, string and window of neighbouring units.

Look-ups are exact. A key holds a style, a window's three slots or a string of up to two code points. A longer
string's key holds its hash and the place of a copy in `spellings`, which is compared too. Slots are handed
out in order, and their index grows with them, so that what is in use stays compact.
"""

from typing import Any

import numpy as np

from pixlm.render._kernels.constants import LONGEST, STORED_GLYPHS
from pixlm.render._kernels.native import linked, step
from pixlm.render._kernels.state import State

_SLOT_BITS, _SPELLING_BITS, _BUCKETS_PER_SLOT = 19, 21, 4
SLOTS, SPELLINGS = 1 << _SLOT_BITS, 1 << _SPELLING_BITS
BUCKETS, FIRST_INDEX_MASK = SLOTS * _BUCKETS_PER_SLOT, 1023
# The slot returned when a string is too long to cache, or the cache is full.
UNCACHED = 0
_STYLE_KEY, _WINDOW_KEY, _SHORT_KEY, _LONG_KEY = (kind << 61 for kind in (1, 2, -4, 3))
_HASH_MASK = (1 << 61) - SPELLINGS
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@step
def make_room(state: State) -> None:
    """Empty the cache when it is nearly full. Frequent pieces soon return, so this is cheaper than LRU."""
    if (
        state.slots_used > SLOTS * 7 // 8
        or state.stored_count > STORED_GLYPHS * 7 // 8
        or state.spelled > SPELLINGS * 7 // 8
    ):
        state.slots_used = state.stored_count = state.spelled = 0
        _rebuild_index(state)


@step
def style_slot(state: State, style: int) -> int:
    return _slot(state, _STYLE_KEY | style)


@step
def string_slot(state: State, start: int, end: int, root: int) -> int:
    """The slot of `codes[start:end]`, which is not empty, in the style whose slot is `root`."""
    if end - start > 2:
        return _long_string_slot(state, start, end, root)
    second = (state.codes[end - 1] + 1) * (end - start - 1)
    return _slot(state, _SHORT_KEY | (root << 21 | state.codes[start]) << 21 | second)


@step
def window_slot(state: State, first: int, second: int, third: int) -> int:
    return _slot(state, _WINDOW_KEY | (first << _SLOT_BITS | second) << _SLOT_BITS | third)


@step
def _long_string_slot(state: State, start: int, end: int, root: int) -> int:
    length = end - start
    if length > LONGEST:
        return UNCACHED
    codes, spellings, index = state.codes, state.spellings, state.index
    # A copy starts with a header that gives its style and length.
    header = hashed = root * (LONGEST + 1) + length
    for at in range(start, end):
        hashed = _mix(hashed ^ codes[at])
    key = _LONG_KEY | hashed >> 3 & _HASH_MASK
    bucket = _first_bucket(state, key)
    while index[bucket]:
        copy = state.slots[index[bucket]]["key"] ^ key
        if 0 <= copy < SPELLINGS and spellings[copy] == header:
            same = 0
            while same < length and spellings[copy + 1 + same] == codes[start + same]:
                same += 1
            if same == length:
                return index[bucket]
        bucket = bucket + 1 & state.index_mask
    copy = state.spelled
    if copy + 1 + length > SPELLINGS:
        return UNCACHED
    spellings[copy], state.spelled = header, copy + 1 + length
    for offset in range(length):
        spellings[copy + 1 + offset] = codes[start + offset]
    return _claim(state, key | copy, bucket)


@step
def _slot(state: State, key: int) -> int:
    bucket = _find_bucket(state, key, key)
    return state.index[bucket] or _claim(state, key, bucket)


@step
def _first_bucket(state: State, key: int) -> int:
    return _mix(key ^ key >> 32) >> 40 & state.index_mask


@step
def _mix(number: int) -> Any:
    # Unsigned, because the compiler may assume that a signed product does not overflow.
    return np.int64(np.uint64(number) * _MIXER)


@step
def _find_bucket(state: State, key: int, hashed: int) -> int:
    index, slots, bucket = state.index, state.slots, _first_bucket(state, hashed)
    while index[bucket] and slots[index[bucket]]["key"] != key:
        bucket = bucket + 1 & state.index_mask
    return bucket


@linked
def _rebuild_index(state: State) -> int:
    for bucket in range(state.index_mask + 1):
        state.index[bucket] = 0
    for slot in range(1, state.slots_used + 1):
        key = state.slots[slot]["key"]
        state.index[_find_bucket(state, key, key & -SPELLINGS if key >= _LONG_KEY else key)] = slot
    return state.slots_used


@linked
def _claim(state: State, key: int, bucket: int) -> int:
    if state.slots_used == SLOTS - 1:
        return UNCACHED
    state.slots_used += 1
    slot = state.index[bucket] = state.slots_used
    state.slots[slot]["key"], state.slots[slot]["flags"] = key, 0
    if slot * _BUCKETS_PER_SLOT > state.index_mask:
        state.index_mask = 2 * state.index_mask + 1
        _rebuild_index(state)
    return slot
