"""One reader for each file format. `load` chooses among them, and each gives a `Model`."""
