"""Converter process: extracts the text of DOCX, PPTX and XLSX files."""
