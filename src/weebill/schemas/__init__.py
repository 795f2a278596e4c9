"""Between Python types and JSON: schemas, checked values, and descriptions from docstrings."""
