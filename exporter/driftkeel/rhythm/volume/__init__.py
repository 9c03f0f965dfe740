"""When a model predicts: its trials, its batches, its silences, and the handover from one version to the next."""
