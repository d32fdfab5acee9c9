"""A second implementation of Earshot's chat links, written from docs/protocol.md alone.

It shows that the page is enough, so keep it independent of the Swift code. It holds one session,
uses IPv4, and has no groups, streams, datagrams or pairing.
"""
