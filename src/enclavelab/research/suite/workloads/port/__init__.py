"""The algorithms of "Port or Shim?" (Hasan, Riley and Ponomarev, IISWC 2020)."""
