"""One module for each command. Each has a `register(app)`, and imports what is heavy only when it runs."""
