"""What a study is: the catalogue, settings, runs and the grid. No torch."""
