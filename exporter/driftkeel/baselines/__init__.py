"""What a model did at training time: the value, its file, each way of making one, and which are in force."""
