"""Each question that is asked of a model, in a folder of its own."""
