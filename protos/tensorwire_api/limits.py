"""The stated limits. Each is set above real use, and its error names it with its value."""

from __future__ import annotations

from typing import NamedTuple

from tensorwire_api.errors import LimitError

KIB, MIB = 2**10, 2**20


class Limit(NamedTuple):
    """The most of something that is allowed."""

    name: str
    value: int

    def check(self, asked: int, advice: str = "", *, retry_after: float = 0) -> None:
        """Refuse `asked` if it is past the limit. With `retry_after`, the refusal will pass."""
        if asked > self.value:
            message = "{name}: {asked} is over the limit of {limit}" + (advice and f"; {advice}")
            later = {"retry_after": f"{retry_after:g}"} if retry_after else {}
            raise LimitError(message, name=self.name, asked=asked, limit=self.value, **later)


DIMENSIONS = Limit("dimensions of a tensor", 32)
TENSOR_BYTES = Limit("bytes of a tensor", 2**63 - 1)
INTEGER_BITS = Limit("bits of an integer", 1023)  # any such integer is a finite float64
NAME_LENGTH = Limit("characters of a name", 256)
PATH_LENGTH = Limit("characters of a path", 1024)
FILE_ARRAYS = Limit("arrays of one file", 16_384)
NESTING = Limit("levels of nesting", 32)
SEQUENCE_ITEMS = Limit("items of one argument", 65_536)
ARGUMENT_VALUES = Limit("values in the arguments of one call", 262_144)
JSON_VALUES = Limit("lists and elements of a tensor sent as JSON", 1_048_576)
LONE_BOOLS = Limit("0-d booleans of an index", 16)
RESULTS = Limit("results of one op", 65_536)
TENSORS = Limit("tensors of one identity", 2_000_000)
TEMPLATES = Limit("templates of a session", 4096)
TEMPLATE_BYTES = Limit("bytes of a session's templates", 4 * MIB)
BATCH_WORDS = Limit("words of a batch", 262_144)
BATCH_OPS = Limit("ops of a batch", 4096)
GRAPH_NODES = Limit("nodes of a graph", 4096)
FUNCTIONS = Limit("functions of a session", 16_384)
FUNCTION_NODES = Limit("nodes of a function", 500_000)
IDENTITY_NODES = Limit("nodes of an identity's functions", 2_000_000)
FUNCTION_NESTING = Limit("loops and branches inside each other", 16)
FUNCTION_INPUTS = Limit("inputs of a function", 16_384)
FUNCTION_OUTPUTS = Limit("results of a function", 16_384)
PUBLISHED = Limit("published functions of one identity", 1024)
PUBLISHED_TENSORS = Limit("parameters, and results, of a published function", 1024)
VARIANTS = Limit("numbers of rows for which a function is traced", 16)
STRUCTURE_BYTES = Limit("bytes that describe how a function's results are nested", MIB)
ROWS = Limit("rows of one call", 2**27)
WAITING_CALLS = Limit("calls that wait for one function", 256)
WAITING_BYTES = Limit("bytes of the inline arguments that wait for one function", 64 * MIB)
READS = Limit("reads of one request", 4096)
UNACKNOWLEDGED = Limit("unacknowledged batches", 16)
INLINE_BYTES = Limit("bytes of a tensor sent inline", MIB)
REQUEST_BYTES = Limit("bytes of a request", 16 * MIB)
REPLY_BYTES = Limit("bytes of a reply", 4 * MIB - 1)  # what a default gRPC client accepts

DESCRIPTION_BYTES = KIB
"""What each tensor of a reply counts for beside its bytes, which is more than it can take."""
