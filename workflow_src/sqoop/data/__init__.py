"""Questions and splits, scenes, glyphs, drawing, the released format and shortcuts."""
