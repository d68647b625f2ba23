"""For each objective: examples, batches, loss and scores."""
