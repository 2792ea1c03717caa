"""An upper limit by one method, and its plot of CLs against μ."""
