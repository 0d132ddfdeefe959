"""Threadrail's frontend, which runs on Pyodide."""
