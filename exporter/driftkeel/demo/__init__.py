"""The whole loop on simulated models, through the real exporter and trainer."""
