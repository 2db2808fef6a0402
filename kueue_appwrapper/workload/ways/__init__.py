"""One module for each way of queueing. Nothing outside `workload` imports them."""
