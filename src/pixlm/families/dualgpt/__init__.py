"""DualGPT: a Llama that reads patches and then writes tokens."""
