"""Quadrilaterals, their coding, and cameras."""
