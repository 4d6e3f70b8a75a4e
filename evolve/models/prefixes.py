"""A ledger of an engine's prefix cache. OpenVINO does not report its hits.

An engine keeps attention state in blocks of 32 tokens, finds a block by all the tokens up to its end, and
overwrites the least recently used. The ledger does the same with keys alone.
"""

from collections import OrderedDict
from collections.abc import Hashable, Sequence, Set
from itertools import islice

BLOCK_TOKENS = 32
# A prefix is worth keeping once this many different prompts have reused it.
_POPULAR = 2
_PREFIXES_WATCHED = 256

Tokens = tuple[int, ...]


def block_keys(tokens: Tokens) -> list[int]:
    """A key for each full block."""
    keys = [0]
    for end in range(BLOCK_TOKENS, len(tokens) + 1, BLOCK_TOKENS):
        keys.append(hash((keys[-1], tokens[end - BLOCK_TOKENS : end])))
    return keys[1:]


def blocks_needed(prompt: Tokens, max_tokens: int) -> list[Hashable]:
    """The prompt's full blocks, then a placeholder for each block that the reply may fill."""
    own = -(-(len(prompt) % BLOCK_TOKENS + max_tokens) // BLOCK_TOKENS)
    return [*block_keys(prompt), *(object() for _ in range(own))]


class PrefixLedger:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._blocks: OrderedDict[Hashable, None] = OrderedDict()
        self._tails: dict[Tokens, None] = {}
        self._users: OrderedDict[Tokens, set[int]] = OrderedDict()

    @property
    def _promised(self) -> int:
        """So many of the newest blocks are kept. Popular prefixes or slow jobs may take the rest."""
        return self.capacity - self.capacity // 3

    def copy(self) -> "PrefixLedger":
        """A ledger to plan a batch on."""
        twin = PrefixLedger(self._promised)
        twin._blocks = OrderedDict.fromkeys(list(self._blocks)[-twin.capacity :])
        return twin

    def admit(self, prompt: Tokens, blocks: Sequence[Hashable]) -> int:
        """Enter a request's blocks, and return how many tokens of its prompt were there already."""
        held = next(count for count, block in enumerate(blocks) if block not in self._blocks)
        for block in blocks:
            self._blocks[block] = None
            self._blocks.move_to_end(block)
        while len(self._blocks) > self.capacity:
            self._blocks.popitem(last=False)
        # The last token is always computed: the first output is sampled from it.
        return min(held * BLOCK_TOKENS, len(prompt) - 1)

    def note_reuse(self, prompt: Tokens, cached_tokens: int) -> None:
        if prefix := prompt[: cached_tokens - cached_tokens % BLOCK_TOKENS]:
            users = self._users[prefix] = self._users.pop(prefix, set())
            if len(users) < _POPULAR:
                users.add(hash(prompt))
            if len(self._users) > _PREFIXES_WATCHED:
                del self._users[min(self._users, key=lambda other: len(self._users[other]))]

    def fading_prefix(self, blocks_wanted: int) -> Tokens | None:
        """A popular prefix that is about to be overwritten. They may fill a third of the cache."""
        margin = min(blocks_wanted + self.capacity // 8, self.capacity // 2)
        oldest = set(islice(self._blocks, max(0, margin + len(self._blocks) - self.capacity)))
        kept: set[int] = set()
        for prefix, users in reversed(self._users.items()):
            if len(users) < _POPULAR:
                continue
            keys = block_keys(prefix)
            kept.update(keys)
            if len(kept) > self.capacity // 3:
                break
            if oldest.intersection(keys) and all(key in self._blocks for key in keys):
                return prefix
        return None

    def release(self, prompt: Tokens, blocks: Sequence[Hashable], computed: Tokens) -> None:
        """Replace a finished request's placeholders by what it left in the cache."""
        shared = len(prompt) // BLOCK_TOKENS
        left: list[Hashable] = [*block_keys(computed)[shared:]]
        if len(computed) % BLOCK_TOKENS:
            left.append(object())
            self._tails[computed] = None
        for position, placeholder in enumerate(blocks[shared:]):
            if placeholder in self._blocks:
                del self._blocks[placeholder]
                if position < len(left):
                    self._blocks[left[position]] = None
        # Each tail takes a block, so one this old has long been overwritten.
        if len(self._tails) > 2 * self.capacity:
            del self._tails[next(iter(self._tails))]

    def take_tails(self, prompt: Tokens) -> list[Tokens]:
        """Remove and return the finished sequences that end inside a block and that this prompt continues."""
        tails = [tail for tail in self._tails if continues(prompt, tail)]
        for tail in tails:
            del self._tails[tail]
        return tails


class BlockTable(PrefixLedger):
    """The ledger of a cache that Evolve lays out itself. It also knows where each block is."""

    def __init__(self, capacity: int) -> None:
        super().__init__(capacity)
        self._slots: dict[Hashable, int] = {}
        self._free = list(range(capacity))

    def make_room(self, blocks: Sequence[Hashable], in_use: Set[Hashable]) -> bool:
        """Drop the oldest idle blocks so that these fit, unless that would take one that was promised."""
        own = set(blocks)
        others = [block for block in self._blocks if block not in own]
        excess = max(0, len(others) + len(own) - self.capacity)
        unpromised = others[: max(0, len(others) + len(own) - self._promised)]
        idle = [block for block in unpromised if block not in in_use]
        if len(idle) < excess:
            return False
        self._drop(idle[:excess])
        return True

    def slots(self, admitted: Sequence[Hashable]) -> list[int]:
        self._slots |= {block: self._free.pop() for block in admitted if block not in self._slots}
        return [self._slots[block] for block in admitted]

    def free_reply_blocks(self, prompt: Tokens, blocks: Sequence[Hashable]) -> None:
        self._drop(blocks[len(prompt) // BLOCK_TOKENS :])

    def _drop(self, blocks: Sequence[Hashable]) -> None:
        for block in blocks:
            del self._blocks[block]
            self._free.append(self._slots.pop(block))


def continues(prompt: Tokens, sequence: Tokens) -> bool:
    size = len(sequence)
    return size < len(prompt) and prompt[size - 1] == sequence[-1] and prompt[:size] == sequence
