"""The limits of many models: what scans and sweeps have in common."""
