"""Frontend logic that never touches the DOM, and so runs on CPython too."""
