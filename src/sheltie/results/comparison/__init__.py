"""The results of both methods side by side, and the verdict on two limits."""
