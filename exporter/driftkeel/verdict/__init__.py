"""States, reasons, onsets and training windows, decided without I/O or a clock."""
