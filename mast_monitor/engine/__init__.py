"""Messages in, findings out: the same for live runs and for replay."""
