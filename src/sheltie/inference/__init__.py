"""Frequentist results on a model. Nothing here touches a file.

Each verb is a few lines on four ideas: a `hypothesis`, the `profile` of data sets under
hypotheses, the `statistics` made of such fits, and a pool of `toys`.
"""
