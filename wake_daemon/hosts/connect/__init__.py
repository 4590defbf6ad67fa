"""Connecting a seat to the program that it lives in."""
