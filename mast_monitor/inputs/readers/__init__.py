"""Files to transcripts and spans. One module for each format; `files.Reader` is the way in."""
