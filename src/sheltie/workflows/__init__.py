"""Many limits at once: scans and sweeps, saved runs, and clusters."""
