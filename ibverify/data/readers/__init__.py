"""Users' files as labelled samples. Nothing is dropped or guessed without a note that says so."""
