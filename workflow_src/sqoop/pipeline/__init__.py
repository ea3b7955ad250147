"""What the rules call: the plan, the jobs with their resources, and the hooks."""
