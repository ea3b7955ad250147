"""Records that leave or enter a folder: archives, sharing with a colleague, and publishing."""
