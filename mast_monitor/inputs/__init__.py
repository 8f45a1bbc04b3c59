"""Bytes in, messages out: OTLP, span dialects, assembly, file readers and redaction."""
