"""What people ask of the stored runs, and what they say about them: problems, search, marks and mutes."""
