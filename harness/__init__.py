"""Test pictures and independent measurements that both the tests and the benchmarks use."""
