"""Turns the results of jagbench sweeps into one self-contained HTML file, or other formats."""
