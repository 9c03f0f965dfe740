"""What runs inside the user's app: the Recorder, and the series that it writes."""
