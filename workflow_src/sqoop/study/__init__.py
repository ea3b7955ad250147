"""Settings, their validation, and the grid: outputs -> cells -> runs. No torch."""
