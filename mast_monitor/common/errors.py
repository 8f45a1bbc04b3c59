"""The one kind of error that a user is shown as a sentence, not as a traceback."""


class UserError(Exception):
    """Something that the user can put right. The message names the cause."""
