"""The frames that host and supervisor exchange: a kind, a length and at most `MAX_PAYLOAD` bytes."""

import struct

HEADER = struct.Struct(">cI")
SECONDS = struct.Struct(">d")
MAX_PAYLOAD = 65_536
MAX_ERROR = 300  # characters in the error line of a result

# From the host.
BEGIN = b"B"  # the call's time limit, as `SECONDS`
INPUT = b"I"  # part of a JSON line for the call: its job, or the reply to a request

# From the supervisor.
READY = b"R"
MESSAGE = b"M"  # part of a JSON line from the call: a request, or its result
PRINTED = b"P"
END = b"E"  # an `ENDING`; every process of the call is gone

ENDING = struct.Struct(">Bh?")  # the limit that was broken, the exit code, and whether the worker is clean
NO_LIMIT, TIME_LIMIT, MEMORY_LIMIT = range(3)
