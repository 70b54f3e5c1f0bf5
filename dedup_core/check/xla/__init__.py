"""Runs StableHLO, MHLO, CHLO and sdy with XLA."""
