"""The records that the verbs return. Each prints as a table and turns into JSON and back.

Each kind has a folder. Its ``record`` imports its tables and plots, which take only its parts.
"""
