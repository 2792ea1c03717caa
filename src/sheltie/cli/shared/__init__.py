"""What the commands share: their options, their output, and the process that they run in."""
