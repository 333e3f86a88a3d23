"""Training: the step, the loop round it, and the run folder."""
