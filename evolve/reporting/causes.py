"""The report's words for each way in which a search fails."""

from evolve.store.records import Failure

FAILURES = {
    Failure.OUTVOTED: "The result was not the accepted answer",
    Failure.ERROR: "The code raised an error",
    Failure.EMPTY: "The result was empty",
    Failure.UNPARSED: "The reply held no step",
    Failure.CUT: "The reply was cut off",
    Failure.UNKNOWN_TOOL: "It called a tool that does not exist",
    Failure.CONSTANT: "The code read no data",
    Failure.DOUBTED: "The code left out a part of the question",
    Failure.NO_RESULT: "It answered before finding anything",
    Failure.NO_SPAN: "The answer was not in the text",
    Failure.UNSUPPORTED: "The result did not support the answer",
    Failure.GAVE_UP: "It gave up",
    Failure.UNFINISHED: "The search ran out of steps",
    Failure.OVERRULED: "A person rejected its answer",
}
