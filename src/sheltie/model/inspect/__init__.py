"""What a model holds, and what in it may spoil fits. Nothing here needs a fit."""
