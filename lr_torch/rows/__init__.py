"""Rows of data, handed out in blocks: dense, sparse or mapped, on any device, in one process or many.

Read labelled.py first.
"""
