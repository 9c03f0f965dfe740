"""The rows that a model may be trained on."""
