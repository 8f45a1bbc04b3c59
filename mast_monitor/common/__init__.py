"""What every part needs and none owns: errors, settings, times and intervals."""
