"""Carrying a study out: stages, jobs, status, reruns and publishing."""
