"""The errors that users see."""


class DedupError(Exception):
    """Input that can't be processed. Its text gives the place, the cause and the next step."""


class InputError(DedupError):
    """A text that is no program. In an input of several pieces, it costs only its own."""


class OptionError(DedupError, ValueError):
    """A wrong call, such as an unknown pass, as opposed to wrong input."""
