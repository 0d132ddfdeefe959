"""The rail, its minimap and its previews."""
