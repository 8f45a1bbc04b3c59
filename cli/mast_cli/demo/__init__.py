"""The demo: scripted teams, the real tracer and a real collector."""
