"""Where files lie, their locks, `earlier/`, and which code made a run. No torch."""
