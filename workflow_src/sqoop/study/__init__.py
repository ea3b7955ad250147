"""What a study is: the catalogue, settings, runs, the grid and the protocol. No torch."""
