"""When waiting jobs should start, if each job uses its whole time limit and no other arrives."""
