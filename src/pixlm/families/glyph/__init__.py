"""Language models that read an image of each character and predict the next character."""
