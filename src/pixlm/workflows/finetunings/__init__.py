"""How a model is fine-tuned and scored, for each kind of task."""
