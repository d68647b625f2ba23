"""The audit behind `pixlm check`: can a renderer show a corpus legibly? `run.audit` is the entry point."""
