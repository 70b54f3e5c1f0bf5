"""The errors that users see."""


class DedupError(Exception):
    """Input that can't be processed. Its text gives the place, the cause and the next step."""


class OptionError(DedupError, ValueError):
    """A wrong call, such as an unknown pass, as opposed to wrong input."""
