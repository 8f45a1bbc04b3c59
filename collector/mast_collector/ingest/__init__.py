"""From the body of an OTLP request to spans on disk."""
