"""Which predictions have a label by now, and what those can say of the rest."""
