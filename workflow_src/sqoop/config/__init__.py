"""From a study file to a `Study`: syntax, sections and precedence. No torch."""
