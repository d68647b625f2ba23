"""A hash table of bounded size that gives a slot to each style, string and window of neighbouring units.

Keys are exact, not hashes. A string's slot is reached from its style's slot two code points at a time, as in
a trie, so two strings never share one. Slots are handed out in order, and their index grows with them, so
that what is in use stays compact.
"""

from pixlm.render._kernels.constants import LONGEST, STORED_GLYPHS
from pixlm.render._kernels.native import linked, step
from pixlm.render._kernels.state import State

_SLOT_BITS, _BUCKETS_PER_SLOT = 19, 4
SLOTS = 1 << _SLOT_BITS
BUCKETS, FIRST_INDEX_MASK = SLOTS * _BUCKETS_PER_SLOT, 1023
# The slot returned when a string is too long to cache, or the cache is full.
UNCACHED = 0
_STYLE_KEY, _WINDOW_KEY, _STRING_KEY = 1 << 61, 1 << 62, -1 << 63


@step
def make_room(state: State) -> None:
    """Empty the cache when it is nearly full. Frequent pieces soon return, so this is cheaper than LRU."""
    if state.slots_used > SLOTS * 7 // 8 or state.stored_count > STORED_GLYPHS * 7 // 8:
        state.slots_used = state.stored_count = 0
        _rebuild_index(state)


@step
def style_slot(state: State, style: int) -> int:
    return _slot(state, _STYLE_KEY | style)


@step
def string_slot(state: State, start: int, end: int, slot: int) -> int:
    """The slot of `codes[start:end]` in the style that has `slot`."""
    if end - start > LONGEST:
        return UNCACHED
    codes = state.codes
    while start < end:
        second = (codes[min(start + 1, end - 1)] + 1) * (start + 1 < end)
        slot = _slot(state, _STRING_KEY | (slot << 21 | codes[start]) << 21 | second)
        start += 2
    return slot


@step
def window_slot(state: State, first: int, second: int, third: int) -> int:
    return _slot(state, _WINDOW_KEY | (first << _SLOT_BITS | second) << _SLOT_BITS | third)


@step
def _slot(state: State, key: int) -> int:
    bucket = _find_bucket(state, key)
    return state.index[bucket] or _claim(state, key, bucket)


@step
def _find_bucket(state: State, key: int) -> int:
    index, slots, mask = state.index, state.slots, state.index_mask
    bucket = (key ^ key >> 32) * -0x61C8864680B583EB >> 40 & mask
    while index[bucket] and slots[index[bucket]]["key"] != key:
        bucket = bucket + 1 & mask
    return bucket


@linked
def _rebuild_index(state: State) -> int:
    for bucket in range(state.index_mask + 1):
        state.index[bucket] = 0
    for slot in range(1, state.slots_used + 1):
        state.index[_find_bucket(state, state.slots[slot]["key"])] = slot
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
