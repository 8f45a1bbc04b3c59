"""Spans as they are stored: each message apart from them, once, and compressed. Nothing here knows a database."""
