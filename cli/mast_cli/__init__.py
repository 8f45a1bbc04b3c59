"""The command line. It sits above everything, and nothing imports it."""
