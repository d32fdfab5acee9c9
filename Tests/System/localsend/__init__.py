"""Devices that speak LocalSend's protocol: two from PyPI, and a strict one of our own."""
