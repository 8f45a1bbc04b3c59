"""From a run's spans to the messages that the engine reads, and back."""
