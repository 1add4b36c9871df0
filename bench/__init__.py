"""Measures defprof beside its peers; see docs/performance.md."""
