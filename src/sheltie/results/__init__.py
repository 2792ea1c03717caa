"""The records that the verbs return. Each prints as a table and turns into JSON and back."""
