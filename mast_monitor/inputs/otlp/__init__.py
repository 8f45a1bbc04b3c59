"""OTLP on the wire and in files, to and from `Span`."""
