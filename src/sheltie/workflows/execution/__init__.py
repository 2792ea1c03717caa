"""Where points and blocks of toys are run: on processes, or on a Dask cluster."""
