"""Simulated coscheduling and Volcano schedulers: their gang rules, with first-fit placement."""
