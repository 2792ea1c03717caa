"""The other tools. These modules run in the tools' own environments, which lack sheltie.

Some tools have no build for Python 3.15, so the code here keeps to the syntax of 3.11.
"""
