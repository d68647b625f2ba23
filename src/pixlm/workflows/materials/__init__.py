"""What each family of models makes of a corpus before it pre-trains."""
