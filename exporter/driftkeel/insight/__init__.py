"""What moved, and whether it hurts. Insight explains a verdict, and never changes it."""
