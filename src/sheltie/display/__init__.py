"""Tables, LaTeX and the style of plots. Nothing here knows any kind of result."""
