"""Parameter shifts between nested analyses, after Gratton and Challinor.

`estimate`, `algebra` and `chain` work on plain numbers from any program. `selection`, `subset`,
`verbs` and `restriction` apply them to binned models.
"""
