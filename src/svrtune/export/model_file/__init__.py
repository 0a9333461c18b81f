"""The model file: a zip archive of JSON and NumPy arrays. See docs/model-file.md.

`layout` turns a model into a document of plain values and back, `migrations` brings an older
document up to date, and `archive` keeps a document in a file.
"""
