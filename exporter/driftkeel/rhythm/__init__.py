"""What a model usually does at each hour of each weekday, and what follows from that."""
